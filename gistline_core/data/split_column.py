"""Splits that a table gives in a column of its own, such as `split`."""

from collections.abc import Collection, Iterator
from itertools import chain

from gistline_core.data.readers import Row
from gistline_core.data.readers.file_names import split_called
from gistline_core.data.readers.replayable import Replayable
from gistline_core.errors import excerpt, line_error
from gistline_core.inference.records import cell_at, plain_name

SplitRows = Iterator[tuple[str, Row]]
_NAMES = ("split", "splits", "datasplit", "datasetsplit", "splitname", "set", "subset", "partition", "dataset", "fold")


def by_split_column(rows: SplitRows, file_splits: Collection[str]) -> tuple[set[str], SplitRows]:
    """The splits that a column of the first table names, and the rows, each with its split.

    A split among the other `file_splits` has a file of its own, and takes no rows from the column.
    """
    first = next(rows)
    first_split, first_row = first
    rows = chain([first], rows)
    names = sorted((name for name in first_row.columns if plain_name(name) in _NAMES), key=_rank)
    if not names:
        return set(), rows

    replayable = Replayable(rows)
    for name in names:
        if splits := _splits_in((row for split, row in replayable if split == first_split), name):
            splits -= {split for split in file_splits if split != first_split}
            return splits, _placed(replayable, first_split, name, splits)
    return set(), iter(replayable)


def only_test_rows(rows: SplitRows) -> SplitRows:
    """The rows that a split column marks as test, or all rows where it marks none."""
    relabelled = (("unmarked", row) for _, row in rows)
    splits, marked = by_split_column(relabelled, ())
    unused = {"train", "validation", "unmarked"} if "test" in splits else set()
    return (("test", row) for split, row in marked if split not in unused)


def _rank(name: str) -> int:
    return _NAMES.index(plain_name(name))


def _label(row: Row, column: str) -> str:
    return str(cell_at(row.columns, column) or "").strip()


def _splits_in(rows: Iterator[Row], column: str) -> set[str]:
    """The splits that the column tells apart. Empty where it has one value throughout, or values of another kind."""
    splits: set[str] = set()
    has_blanks = False
    stranger: Row | None = None
    for row in rows:
        label = _label(row, column)
        if split := split_called(label):
            splits.add(split)
        elif label:
            stranger = stranger or row
        else:
            has_blanks = True
    if stranger and ("train" in splits or len(splits) > 1):
        raise line_error(
            stranger.file,
            stranger.line,
            f"{column!r} names splits, but {excerpt(_label(stranger, column))} is not the name of a split.\n"
            "Write train, validation or test there, or rename the column to have it ignored.",
            "The split column holds a word that is not the name of a split.",
        )
    return set() if stranger or len(splits) + has_blanks < 2 else splits


def _placed(rows: Replayable[tuple[str, Row]], first_split: str, column: str, splits: set[str]) -> SplitRows:
    for split, row in rows:
        marked = split_called(_label(row, column))
        yield (marked if marked and marked in splits and split == first_split else split), row
