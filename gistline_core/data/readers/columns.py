"""Which columns hold the source and the targets."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from statistics import median
from typing import Any, NamedTuple

from gistline_core.config import DataSettings
from gistline_core.data.readers.record import Record
from gistline_core.errors import InputError
from gistline_core.inference.records import Inputs, plain_name

SHOWN_COLUMNS = 20
LABEL_CHARACTERS = 30
_INSTRUCTION = ("instruction", "prompt", "input", "context")
_RESPONSE = ("output", "response", "completion")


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
    trained_on: str | None = None
    """The column that the model in use was trained on, which comes before the usual names."""

    @property
    def has_targets(self) -> bool:
        return "target" in self.roles

    def sources_only(self, inputs: Inputs | None = None) -> "ColumnSpec":
        names = dict.fromkeys([*(names[0] for names in self.usual_names), "text"])
        return ColumnSpec(
            ("source",),
            tuple((name,) for name in names),
            self.sample,
            sources_are_long=self.sources_are_long,
            trained_on=inputs.columns[0] if inputs else None,
        )

    def named(self, settings: DataSettings) -> list[list[str]]:
        """The columns that the user has named for each role."""
        given = {"source": settings.sources, "target": settings.targets}
        return [given[role] for role in self.roles]

    def expected(self, settings: DataSettings) -> tuple[tuple[str, ...], ...]:
        """The sets of names that would do, best first: the usual ones, then mixtures such as article and summary."""
        sets = [
            tuple(name for given, usual in zip(self.named(settings), names, strict=True) for name in given or [usual])
            for names in [*self.usual_names, *product(*zip(*self.usual_names, strict=True))]
        ]
        sets += [(self.trained_on,)] if self.trained_on and not settings.sources else []
        return tuple(dict.fromkeys(names for names in sets if names[0] not in names[1:])) or tuple(sets[:1])


class ColumnError(InputError):
    """The columns are not there, or it is unclear which they are."""


class Columns:
    """The columns that a table's first records have, with their cells. A dot leads to a nested one."""

    def __init__(self, table: str, head: Iterable[Record]) -> None:
        self.table = table
        self.cells: dict[str, list[Any]] = {}
        for record in head:
            for column, value in _flatten(record.cells):
                self.cells.setdefault(column, []).extend([] if value is None or value == "" else [value])

    def sample(self, column: str) -> Any:
        return next(iter(self.cells[column]), "")

    def characters(self, column: str) -> float:
        """In its typical text."""
        texts = (cell if isinstance(cell, list) else [cell] for cell in self.cells[column])
        return median([sum(len(text) for text in several if isinstance(text, str)) for several in texts] or [0])

    def find(self, name: str, nested: bool = False) -> str | None:
        """By its exact name, else whatever its case or padding, else, if `nested`, inside another column."""
        for matches in (
            lambda column: column == name,
            lambda column: plain_name(column) == plain_name(name),
            lambda column: nested and plain_name(column).endswith(f".{plain_name(name)}"),
        ):
            found = list(filter(matches, self.cells))
            if len(set(map(plain_name, found))) == 1:
                return found[0]
        return None

    def error(self, problem: str, fix: str) -> InputError:
        lines = [f"  {column[:60]!r}: {str(self.sample(column))[:60]!r}" for column in self.cells]
        if len(lines) > SHOWN_COLUMNS:
            lines[SHOWN_COLUMNS:] = [f"  and {len(lines) - SHOWN_COLUMNS:,} more"]
        return ColumnError("\n".join([f"{self.table}: {problem}. Its columns are:", *lines, fix]))


class Choice(NamedTuple):
    sources: list[str]
    targets: list[str]


def choose_columns(columns: Columns, settings: DataSettings, spec: ColumnSpec, warnings: list[str]) -> Choice:
    fix = _how_to_name(spec.roles)
    named = {name: role for role, names in zip(spec.roles, spec.named(settings), strict=True) for name in names}
    for name, role in named.items():
        if not columns.find(name, nested=True):
            raise columns.error(f"no single column matches data.{role}={name!r}", fix + _hint(columns))
    # A usual name inside a mapping, such as meta.source, is rarely the text.
    found = ([columns.find(name, nested=name in named) for name in names] for names in spec.expected(settings))
    choices = list(dict.fromkeys(tuple(filter(None, choice)) for choice in found if all(choice)))
    if spec.trained_on and not settings.sources and (own := columns.find(spec.trained_on)):
        return Choice([own], [])
    if not choices and len(spec.roles) == len(columns.cells) == 1:
        choices = [tuple(columns.cells)]
    if not choices:
        if instruction := _instruction_columns(columns, settings, spec):
            return instruction
        unnamed = tuple(role for role in spec.roles if role not in named.values()) or spec.roles
        problem = "which columns to use" if unnamed == spec.roles else f"which column is the {unnamed[0]}"
        raise columns.error(f"cannot tell {problem}", _how_to_name(unnamed) + _hint(columns))
    count = max(1, len(settings.sources)) if "source" in spec.roles else 0
    choice = Choice(list(choices[0][:count]), list(choices[0][count:]))
    if both := set(choice.sources) & set(choice.targets):
        raise columns.error(f"{both.pop()!r} is both the source and a target", fix)
    if spec.sources_are_long and not settings.sources:
        _check_for_a_label(columns, choice, warnings)
    if len(choices) > 1:
        chosen, other = (" → ".join(one) for one in choices[:2])
        warnings.append(f"{columns.table}: using {chosen}, though {other} would also fit. {fix}")
    return choice


def _instruction_columns(columns: Columns, settings: DataSettings, spec: ColumnSpec) -> Choice | None:
    """Alpaca's, Dolly's, and prompts with their completions."""
    sources, targets = (
        [column for name in named or usual if (column := columns.find(name, nested=bool(named)))]
        for named, usual in ((settings.sources, _INSTRUCTION), (settings.targets, _RESPONSE))
    )
    if (
        not sources
        or "source" not in spec.roles
        or (spec.has_targets and len(targets) != max(1, len(settings.targets)))
    ):
        return None
    return Choice(sources, targets if spec.has_targets else [])


def _check_for_a_label(columns: Columns, choice: Choice, warnings: list[str]) -> None:
    """A column named `source` often holds a newspaper's name, or an address."""
    (source,) = choice.sources
    longest = max((one for one in columns.cells if one not in choice.targets), key=columns.characters)
    is_label = columns.characters(source) < LABEL_CHARACTERS or re.fullmatch(
        r"https?://\S+", str(columns.sample(source))
    )
    if is_label and columns.characters(longest) > max(2 * columns.characters(source), 1.5 * LABEL_CHARACTERS):
        problem = f"{source!r} has only a few words, and {longest!r} has longer texts"
        fix = f"Say which to read, such as --set {shlex.quote(f'data.source={longest}')}."
        if plain_name(source) == "source":
            raise columns.error(problem, fix)
        warnings.append(f"{columns.table}: {problem}. {fix}")


def _how_to_name(roles: tuple[str, ...]) -> str:
    return f"Name {'them' if roles[1:] else 'it'} with {' '.join(f'--set data.{role}=NAME' for role in roles)}."


def _hint(columns: Columns) -> str:
    if languages := [
        column.removeprefix("translation.") for column in columns.cells if column.startswith("translation.")
    ]:
        return f"\nFor a translation, each NAME is a language: {', '.join(languages[:SHOWN_COLUMNS])}."
    if any(len(column.split()) > 2 or column.endswith(".") for column in columns.cells):
        names = ["source", "target", *(f"column{number}" for number in range(3, len(columns.cells) + 1))]
        return f"\nIf the file has no header row, name its columns in order: --set 'data.columns=[{', '.join(names)}]'."
    return ""


def _flatten(cells: dict[str, Any], parents: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in cells.items():
        if not isinstance(value, dict):
            yield f"{parents}{name}", value
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict):
            yield from _flatten(inner, f"{parents}{name}.")
