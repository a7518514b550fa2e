"""Chooses the few of the user's references that show a teacher what is wanted."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

from gistline_core.batch.teacher.cache import StoredDict
from gistline_core.config import DataSettings
from gistline_core.data.source_hashes import source_key
from gistline_core.data.splitting import KEY_RANGE
from gistline_core.files import hash_values

Reference = tuple[str, str]
"""A source, and a person's summary of it."""

EXAMPLES = 3
_LONGEST_SOURCE = 2000  # in characters; every request pays for the examples
_SAFEST_KEY = int((1 - DataSettings().validation_share) * KEY_RANGE)
"""Validation takes the keys above, and test the lowest. So those just below stay in training as the data grows."""


@dataclass(frozen=True)
class Examples:
    """The references in a prompt."""

    references: tuple[Reference, ...] = ()
    series: str = ""
    """What stands for them in the cache. It lasts while the data has any reference that was an example in it."""

    @classmethod
    def among(cls, references: Iterable[Reference], teacher: str, remember: bool) -> "Examples":
        """The examples that this teacher was shown before, and as many others as are needed.

        So rows that are added change nothing, and one example that is edited or removed does not void all answers.
        """
        shown = StoredDict(f"examples-{hash_values(teacher)}")
        seniority = {key: position for position, key in enumerate(shown)}

        def rank(reference: Reference) -> tuple[int, bool, int]:
            source = reference[0]
            distance = (_SAFEST_KEY - source_key(source)) % KEY_RANGE
            return seniority.get(hash_values(reference), len(shown)), len(source) > _LONGEST_SOURCE, distance

        chosen = {hash_values(reference): reference for reference in heapq.nsmallest(EXAMPLES, references, key=rank)}
        if not chosen:
            return cls()
        series = shown.get(next(iter(chosen)), hash_values(*chosen))
        if remember:
            shown.remember(dict.fromkeys(chosen, series))
        return cls(tuple(chosen.values()), series)

    def turns(self) -> list[dict[str, str]]:
        """The examples as the messages of a chat. A long source loses its middle."""
        turns = []
        for source, summary in self.references:
            if len(source) > _LONGEST_SOURCE:
                source = f"{source[: _LONGEST_SOURCE // 2]} […] {source[-_LONGEST_SOURCE // 2 :]}"
            turns += [{"role": "user", "content": source}, {"role": "assistant", "content": summary}]
        return turns
