"""Which columns hold the source and the targets."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import median
from typing import Any

from gistline_core.config import DataSettings
from gistline_core.data.readers.record import Record, plain_name
from gistline_core.errors import InputError

SHOWN_COLUMNS = 20
LABEL_CHARACTERS = 30


@dataclass(frozen=True)
class ColumnSpec:
    """Which columns a job needs."""

    roles: tuple[str, ...]
    """`source`, `target` or both."""
    usual_names: tuple[tuple[str, ...], ...]
    """Names to look for, one for each role, best first."""
    sample: str = ""
    """The folder under `samples/` that is used when no data is given."""
    targets_are_shorter: bool = False
    sources_are_long: bool = False

    @property
    def has_targets(self) -> bool:
        return "target" in self.roles

    def sources_only(self) -> "ColumnSpec":
        names = dict.fromkeys([*(names[0] for names in self.usual_names), "text"])
        return ColumnSpec(
            ("source",), tuple((name,) for name in names), self.sample, sources_are_long=self.sources_are_long
        )

    def named(self, settings: DataSettings) -> list[list[str]]:
        """The columns that the user has named for each role."""
        given = {"source": [settings.source] if settings.source else [], "target": settings.targets}
        return [given[role] for role in self.roles]

    def expected(self, settings: DataSettings) -> tuple[tuple[str, ...], ...]:
        """The sets of names that would do, best first: the usual ones, then mixtures such as article and summary."""
        sets = [
            tuple(name for given, usual in zip(self.named(settings), names, strict=True) for name in given or [usual])
            for names in [*self.usual_names, *product(*zip(*self.usual_names, strict=True))]
        ]
        return tuple(dict.fromkeys(names for names in sets if names[0] not in names[1:])) or tuple(sets[:1])


@dataclass(frozen=True)
class Column:
    path: tuple[str, ...]
    """Its name, after those of any mappings that it lies in."""

    def __str__(self) -> str:
        return ".".join(self.path)

    def cell(self, record: Record) -> Any:
        value: Any = record.cells
        for name in self.path:
            if not isinstance(value, dict):
                return None
            if name not in value:  # Records from different exports differ in case.
                name = next((key for key in value if plain_name(str(key)) == plain_name(name)), name)
            value = value.get(name)
        return value


class Columns:
    """The columns that a table's first records have, each with a sample."""

    def __init__(self, table: str, head: Iterable[Record]) -> None:
        self.table = table
        self.samples: dict[Column, Any] = {}
        self.cells: dict[Column, list[Any]] = {}
        for record in head:
            for column, value in _flatten(record.cells):
                self.samples[column] = self.samples.get(column) or value
                self.cells.setdefault(column, []).extend([value] if value else [])

    def characters(self, column: Column) -> float:
        """In its typical text."""
        texts = (cell if isinstance(cell, list) else [cell] for cell in self.cells[column])
        return median([sum(len(text) for text in several if isinstance(text, str)) for several in texts] or [0])

    def find(self, name: str, nested: bool = False) -> Column | None:
        """By its exact name, else whatever its case or padding, else, if `nested`, inside a mapping."""
        for matches in (
            lambda column: str(column) == name,
            lambda column: plain_name(str(column)) == plain_name(name),
            lambda column: nested and plain_name(column.path[-1]) == plain_name(name),
        ):
            found = list(filter(matches, self.samples))
            if len({plain_name(str(column)) for column in found}) == 1:
                return found[0]
        return None

    def error(self, problem: str, fix: str) -> InputError:
        lines = [f"  {str(column)[:60]!r}: {str(sample)[:60]!r}" for column, sample in self.samples.items()]
        if len(lines) > SHOWN_COLUMNS:
            lines[SHOWN_COLUMNS:] = [f"  and {len(lines) - SHOWN_COLUMNS:,} more"]
        return InputError("\n".join([f"{self.table}: {problem}. Its columns are:", *lines, fix]))


def choose_columns(columns: Columns, settings: DataSettings, spec: ColumnSpec, warnings: list[str]) -> Sequence[Column]:
    """The source column, then the target columns."""
    fix = (
        f"Name {'them' if spec.roles[1:] else 'it'} with {' '.join(f'--set data.{role}=NAME' for role in spec.roles)}."
    )
    named = {name: role for role, names in zip(spec.roles, spec.named(settings), strict=True) for name in names}
    for name, role in named.items():
        if not columns.find(name, nested=True):
            raise columns.error(f"no single column matches data.{role}={name!r}", fix)

    # A usual name inside a mapping, such as meta.source, is rarely the text.
    found = ([columns.find(name, nested=name in named) for name in names] for names in spec.expected(settings))
    choices = list(dict.fromkeys(tuple(filter(None, choice)) for choice in found if all(choice)))
    if not choices and len(spec.roles) == len(columns.samples) == 1:
        return list(columns.samples)
    if not choices:
        raise columns.error("cannot tell which columns to use", fix + _hint(columns))
    if choices[0][0] in choices[0][1:]:
        raise columns.error(f"{str(choices[0][0])!r} is both the source and a target", fix)
    if spec.sources_are_long and not settings.source:
        _refuse_a_label(columns, choices[0])
    if len(choices) > 1:
        chosen, other = (" → ".join(map(str, choice)) for choice in choices[:2])
        warnings.append(f"{columns.table}: using {chosen}, though {other} would also fit. {fix}")
    return choices[0]


def _refuse_a_label(columns: Columns, chosen: Sequence[Column]) -> None:
    """A column named `source` often holds a newspaper's name, or an address."""
    source, sample = chosen[0], str(columns.samples[chosen[0]])
    longest = max((one for one in columns.samples if one not in chosen[1:]), key=columns.characters)
    is_label = columns.characters(source) < LABEL_CHARACTERS or re.fullmatch(r"https?://\S+", sample)
    if is_label and columns.characters(longest) > max(2 * columns.characters(source), 1.5 * LABEL_CHARACTERS):
        raise columns.error(
            f"{str(source)!r} has only a few words, and {str(longest)!r} has longer texts",
            f"Say which to read, such as --set {shlex.quote(f'data.source={longest}')}.",
        )


def _hint(columns: Columns) -> str:
    if languages := [column.path[1] for column in columns.samples if column.path[:-1] == ("translation",)]:
        return f"\nFor a translation, each NAME is a language: {', '.join(languages[:SHOWN_COLUMNS])}."
    if any(len(str(column).split()) > 2 or str(column).endswith(".") for column in columns.samples):
        return "\nIf the file has no header row, name its columns: --set 'data.columns=[source, target]'."
    return ""


def _flatten(cells: dict[str, Any], parents: tuple[str, ...] = ()) -> Iterator[tuple[Column, Any]]:
    for name, value in cells.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*parents, str(name)))
        else:
            yield Column((*parents, str(name))), value
