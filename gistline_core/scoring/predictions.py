"""What a system answered for some rows, before any scoring."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import BaseModel

from gistline_core.inference.outputs import OutputProblems


class Prediction(BaseModel):
    """One row with a system's output for it, which is `text`."""

    source: str = ""
    key: int | None = None
    """The row's key, which stays when a model builds its source from other columns. None: the key of `source`."""
    references: list[str]
    """The row's targets as they were read. Decoded labels would be cut to the length limit."""
    text: str
    confidence: float | None = None
    """From 0 to 100. None for a system that is no model, and in what was stored before there were confidences."""
    withheld: bool = False
    """Whether the guard would keep the text from a reader. It is scored all the same, so withholding wins nothing."""
    columns: dict[str, Any] = {}
    """The row's cells, except its targets."""
    seen: bool = False
    """Whether the system was trained on this row."""
    absent: bool = False
    """Whether the system gave no output for this row, which is then not scored."""
    counts: dict[str, float] = {}
    """Numbers that only the model can give, such as how many tokens it wrote."""

    @property
    def other_columns(self) -> dict[str, Any]:
        """The row's cells, without any that equal its source."""
        return {name: cell for name, cell in self.columns.items() if cell != self.source}


class Predictions(BaseModel):
    """One system's outputs for a set of rows, and how they were made."""

    rows: list[Prediction]
    model: str | None = None
    """The fingerprint of the model that wrote the outputs."""
    method: dict[str, str] = {}
    """The engine, device and precision, or the number of lead sentences."""
    masking: str = ""
    """For masked-LM, a signature of the masking. Scores can be compared only where it is the same."""
    seconds: float = 0.0
    rows_left_out: int = 0
    """How many further rows were not run, because the model was trained on them."""
    problems: OutputProblems = OutputProblems()

    @classmethod
    def of(cls, texts: Iterable[str], references: Iterable[Sequence[str]]) -> Self:
        """Predictions made of output texts and each one's references, with no sources."""
        pairs = zip(texts, references, strict=True)
        return cls(rows=[Prediction(text=text, references=list(targets)) for text, targets in pairs])

    def counts(self, name: str) -> list[float]:
        """Each row's count of this name, or 0 for a row that has no such count."""
        return [row.counts.get(name, 0) for row in self.rows]
