"""What counts as a trace of a forgotten text.

The text may be a name, or a whole source. Either way, every row that holds it goes whole. Reports, logs and profiles
quote only parts of a row, so they are searched for the passages that no other row has.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gistline_core.data.forgotten import Forgotten, HashedText, texts_in, words_of
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError

StoredRow = dict[str, Any]
"""A row of data, a prediction or a server's record. Each has a `source`."""

LONG_SOURCE_WORDS = 8
_PASSAGE_WORDS = 5
_MODEL_OUTPUTS = ("prediction", "unsupported_spans", "text")
_FEW_ROWS = 10


@dataclass(frozen=True)
class Traces:
    """The forgotten texts, with what the rows that held them may have left elsewhere."""

    forgotten: Forgotten
    stored_keys: set[int]
    """The keys of all the rows that were searched."""
    cells: set[str]
    """The texts of those rows."""
    passages: set[tuple[str, ...]]
    """The runs of words that only those rows have."""

    @property
    def row_count(self) -> int:
        """How many different stored rows hold a forgotten text."""
        return len(self.forgotten.row_keys & self.stored_keys)

    def found_in(self, text: str) -> bool:
        """Whether the text holds a forgotten text, or quotes a row that held one."""
        return self.forgotten.covers(text, []) or not self.passages.isdisjoint(_passages(text))

    def cover(self, row: StoredRow) -> bool:
        """Whether a stored row, or an excerpt of one, is to be removed.

        So is a row for which a model only wrote the text, unless it is a correction and thus the user's data.
        """
        cells = own_cells(row) if "target" in row else row
        return self.found_in(row["source"]) or any(map(self.forgotten.found_in, texts_in(cells)))


def find_traces(
    phrases: Sequence[str],
    sources: Sequence[str],
    earlier: Sequence[Forgotten],
    rows: Callable[[], Iterable[StoredRow]],
) -> Traces:
    """The traces of some texts. `rows` gives all the stored rows, and `earlier` what was forgotten before.

    `phrases` are sought inside every cell. `sources` name whole rows, and only a long one is also sought inside others,
    so that one person's "Thanks!" costs nobody else a row. Raises InputError if the texts are a part of most rows.
    """
    texts = [*phrases, *sources]
    whole_texts = frozenset(map(source_key, texts))
    distinctive = [source for source in sources if len(words_of(source)) >= LONG_SOURCE_WORDS]
    sought = Forgotten(texts=set(map(HashedText.of, [*phrases, *distinctive])), row_keys=set(whole_texts))
    for entry in earlier:  # their rows are gone, but the versions that learnt them may remain
        if not entry.texts.isdisjoint(sought.texts):
            sought.row_keys |= entry.row_keys

    all_keys: set[int] = set()
    found_keys: set[int] = set()
    cells: set[str] = set()
    for row in rows():
        key = source_key(row["source"])
        all_keys.add(key)
        if sought.covers(row["source"], own_cells(row)):
            found_keys.add(key)
            cells.update(texts_in(own_cells(row)))

    if len(found_keys - whole_texts) > max(_FEW_ROWS, len(all_keys) / 2):
        raise InputError(
            f"That text is in {len(found_keys):,} of the {len(all_keys):,} stored rows, which would all be removed.\n"
            "Give more of the text. If you do mean them all, give the rows themselves, with --data."
        )

    passages = {passage for text in (*texts, *cells) for passage in _passages(text)}
    for row in rows():
        if source_key(row["source"]) not in found_keys:
            for text in texts_in(own_cells(row)):
                passages.difference_update(_passages(text))
    return Traces(sought | Forgotten(row_keys=found_keys), all_keys, cells, passages)


def own_cells(row: StoredRow) -> dict[str, Any]:
    """A row without a model's output for it. A model may write a name that it has learnt for anyone's row."""
    return {name: cell for name, cell in row.items() if name not in _MODEL_OUTPUTS}


def _passages(text: str) -> Iterator[tuple[str, ...]]:
    """Each run of `_PASSAGE_WORDS` words in the text."""
    words = words_of(text)
    return zip(*(words[offset:] for offset in range(_PASSAGE_WORDS)), strict=False)
