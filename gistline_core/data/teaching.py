"""The record of what a teacher did with the rows that had no summary."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from gistline_core.data.readers.reading_log import MANY_LEFT_OUT
from gistline_core.errors import plural

DOUBTFUL, NOT_ASKED = "doubtful", "not asked"


class Teaching(BaseModel):
    """How many rows a teacher labelled, and how many it did not."""

    teacher: str
    labelled: int
    left_out: dict[str, int] = {}
    """The number of rows for each reason, such as `cut off`."""

    @classmethod
    def of(cls, teacher: str, reasons: Iterable[str | None]) -> Self:
        """The record of some rows, given the reason why each was left out, or None if it was labelled."""
        counts = Counter(reasons)
        left_out = {reason: count for reason, count in counts.most_common() if reason}
        return cls(teacher=teacher, labelled=counts[None], left_out=left_out)

    def __str__(self) -> str:
        text = f"{self.teacher} labelled {plural(self.labelled, 'row')}"
        reasons = ", ".join(f"{count:,} × {reason}" for reason, count in self.left_out.items())
        return f"{text}; left out: {reasons}" if reasons else text

    def warnings(self) -> list[str]:
        """A warning if many rows were left out, and otherwise none."""
        count = sum(self.left_out.values())
        if count <= MANY_LEFT_OUT * (count + self.labelled):
            return []
        warning = f"{count:,} of {plural(count + self.labelled, 'row')} got no summary from the teacher."
        if DOUBTFUL in self.left_out:
            warning += " Some doubtful summaries are in fact good. To use them all, set teacher.keep_doubtful=true."
        return [warning]
