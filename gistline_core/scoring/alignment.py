"""Pairs the rows of two files: by the ids that they share, or else by position."""

import re
from collections import Counter
from typing import Any, NamedTuple

from gistline_core.data.readers import Row, has_values
from gistline_core.errors import InputError, excerpt
from gistline_core.inference.records import cell_at, plain_name
from gistline_core.messages import log

ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid|guid)|fname|file_?name)|.*[a-z]I[dD]")

Key = tuple[str, ...]


class ScoredFile(NamedTuple):
    """A file of predictions or of references, with its rows."""

    name: str
    rows: list[Row]

    @property
    def columns(self) -> list[str]:
        """The names of the columns that any row has."""
        return list(dict.fromkeys(column for row in self.rows for column in row.columns))

    def keys(self, columns: list[str]) -> list[Key]:
        """The cells of these columns as texts, for each row that is not blank."""
        filled_rows = (row for row in self.rows if has_values(row.columns))
        return [tuple(_id_text(cell_at(row.columns, column)) for column in columns) for row in filled_rows]


def aligned(file: ScoredFile, first: ScoredFile) -> list[Row]:
    """The row of `file` that belongs to each row of `first`. Files whose rows cannot all be paired are refused."""
    columns = _id_columns(file, first)
    if not columns:
        return _by_position(file, first)

    filled_rows = [row for row in file.rows if has_values(row.columns)]
    keys, first_keys = file.keys(columns), first.keys(columns)
    if keys != first_keys:
        _check_ids(file, first, columns)
        log.info(f"The rows of {file.name} are paired with those of {first.name} by {' and '.join(columns)}.")
        row_by_key = dict(zip(keys, filled_rows, strict=True))
        filled_rows = [row_by_key[key] for key in first_keys]
    partners = iter(filled_rows)
    return [next(partners) if has_values(row.columns) else row for row in first.rows]


def _id_columns(file: ScoredFile, first: ScoredFile) -> list[str]:
    """The shared columns that identify a row. Empty if there are none.

    Those with a name such as `id` or `ticket_id` come first. Any other column, such as the source, serves if both files
    have the same distinct cells in it.
    """
    names = set(map(plain_name, file.columns)) - set(map(plain_name, first.rows[0].target_columns))
    shared = [column for column in first.columns if plain_name(column) in names]

    # A column with one value throughout, such as `run_id`, identifies no row.
    named = [column for column in shared if ID_NAME.fullmatch(column.strip()) and len(set(first.keys([column]))) > 1]
    for column in sorted(named, key=lambda column: plain_name(column) != "id"):
        if _are_distinct(first.keys([column])):
            return [column]
    if named:
        return named

    for column in shared:
        keys, first_keys = file.keys([column]), first.keys([column])
        if keys != first_keys and _are_distinct(first_keys) and sorted(keys) == sorted(first_keys):
            return [column]
    return []


def _check_ids(file: ScoredFile, first: ScoredFile, columns: list[str]) -> None:
    """Refuses files unless each id is in both of them, once."""
    name = " and ".join(columns)
    fix = f"Give each row once in both files. To pair the rows by position, rename the column {name} in one file."
    for one, other in ((first, file), (file, first)):
        counts = Counter(one.keys(columns))
        other_keys = set(other.keys(columns))
        if missing := [key for key in counts if key not in other_keys]:
            raise InputError(
                f"{other.name} lacks {len(missing):,} of the {len(counts):,} ids in {one.name}, "
                f"such as {name} {excerpt(', '.join(missing[0]))}.\n{fix}"
            )
        if repeated := [key for key, count in counts.items() if count > 1]:
            raise InputError(
                f"{one.name} repeats {len(repeated):,} of its ids, such as {name} {excerpt(', '.join(repeated[0]))}, "
                f"and {other.name} does not list them in the same way.\n{fix}"
            )


def _by_position(file: ScoredFile, first: ScoredFile) -> list[Row]:
    """The file's rows, as many as `first` has. Only blank rows may be left over at the end of either file."""
    count = min(len(file.rows), len(first.rows))
    if any(has_values(row.columns) for row in file.rows[count:] + first.rows[count:]):
        raise InputError(
            f"{file.name} has {len(file.rows):,} rows, and {first.name} has {len(first.rows):,}.\n"
            "Give one prediction for each reference, in the same order; an empty line stands for an empty one."
        )
    return file.rows[:count] + first.rows[count:]


def _are_distinct(keys: list[Key]) -> bool:
    return len(set(keys)) == len(keys)


def _id_text(cell: Any) -> str:
    """An id as text, so that 7 in JSON, 7.0 from pandas and "7" in CSV are the same."""
    return "" if cell is None else re.sub(r"^(\d+)\.0$", r"\1", str(cell).strip())
