"""Chooses the columns that hold the source and the targets."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from statistics import median
from typing import Any, NamedTuple

from gistline_core.config import DataSettings
from gistline_core.data.readers.origin import BOOKKEEPING
from gistline_core.data.readers.record import Record
from gistline_core.errors import InputError, with_outline
from gistline_core.inference.records import Inputs, plain_name

SHOWN_COLUMNS = 20
LABEL_CHARACTERS = 30
_INSTRUCTION_NAMES = ("instruction", "prompt", "input", "context")
_RESPONSE_NAMES = ("output", "response", "completion")


@dataclass(frozen=True)
class ColumnSpec:
    """The columns that a job needs, and their usual names."""

    roles: tuple[str, ...]
    """`source`, `target` or both."""
    usual_names: tuple[tuple[str, ...], ...]
    """Sets of names to look for, best first. Each has a name for each role."""
    sample: str = ""
    """The folder under `samples/` that is used when no data is given."""
    targets_are_shorter: bool = False
    sources_are_long: bool = False
    trained_on: str | None = None
    """The column that the model in use was trained on, which comes before the usual names."""
    targets_are_optional: bool = False
    """Whether a teacher can write the targets. A logged request without a usable answer is then a row too."""

    @property
    def has_targets(self) -> bool:
        """Whether the job reads targets."""
        return "target" in self.roles

    def sources_only(self, inputs: Inputs | None = None) -> "ColumnSpec":
        """The spec for the same sources without targets. `inputs` are those of the model in use."""
        source_names = dict.fromkeys([*(names[0] for names in self.usual_names), "text"])
        return ColumnSpec(
            ("source",),
            tuple((name,) for name in source_names),
            self.sample,
            sources_are_long=self.sources_are_long,
            trained_on=inputs.columns[0] if inputs else None,
        )

    def named(self, settings: DataSettings) -> list[list[str]]:
        """The columns that the user has named for each role."""
        given = {"source": settings.sources, "target": settings.targets}
        return [given[role] for role in self.roles]

    def expected(self, settings: DataSettings) -> tuple[tuple[str, ...], ...]:
        """The sets of column names that would do, best first, each with its sources before its targets.

        The usual sets come first, then mixtures such as article and summary. The user's names replace the usual ones.
        """
        named = self.named(settings)
        usual_names_by_role = zip(*self.usual_names, strict=True)
        name_sets = []
        for usual_set in [*self.usual_names, *product(*usual_names_by_role)]:
            names: list[str] = []
            for given, usual in zip(named, usual_set, strict=True):
                names += given or [usual]
            name_sets.append(tuple(names))
        if self.trained_on and not settings.sources:
            name_sets.append((self.trained_on,))
        with_distinct_source = [names for names in name_sets if names[0] not in names[1:]]
        return tuple(dict.fromkeys(with_distinct_source or name_sets[:1]))


class ColumnError(InputError):
    """The columns are not there, or it is unclear which they are."""


class Columns:
    """The columns of a table's first records, each with its non-empty cells. A nested one is named `outer.inner`."""

    def __init__(self, table: str, head: Iterable[Record]) -> None:
        self.table = table
        self.cells: dict[str, list[Any]] = {}
        for record in head:
            for column, value in _flatten(record.cells):
                cells = self.cells.setdefault(column, [])
                if value is not None and value != "":
                    cells.append(value)

    @property
    def own_names(self) -> list[str]:
        """The names of the columns, without those that gistline keeps about a teacher's answer."""
        return [column for column in self.cells if column not in BOOKKEEPING]

    def sample(self, column: str) -> Any:
        """The column's first non-empty cell, or "" where it has none."""
        return next(iter(self.cells[column]), "")

    def median_characters(self, column: str) -> float:
        """The median number of characters in the column's cells. A list counts as all its texts."""
        lengths = []
        for cell in self.cells[column]:
            texts = cell if isinstance(cell, list) else [cell]
            lengths.append(sum(len(text) for text in texts if isinstance(text, str)))
        return median(lengths) if lengths else 0

    def find(self, name: str, nested: bool = False) -> str | None:
        """The column that a name stands for, or None where it stands for none or for several.

        The exact name counts first, then any case or padding, and then, if `nested`, a field inside another column.
        """
        if name in self.cells:
            return name
        wanted = plain_name(name)
        matches = [column for column in self.cells if plain_name(column) == wanted]
        if not matches and nested:
            matches = [column for column in self.cells if plain_name(column).endswith(f".{wanted}")]
        return matches[0] if len(set(map(plain_name, matches))) == 1 else None

    def error(self, problem: str, fix: str) -> InputError:
        """A `ColumnError` that lists the columns, with a sample of each."""
        lines = [f"  {column[:60]!r}: {str(self.sample(column))[:60]!r}" for column in self.cells]
        if len(lines) > SHOWN_COLUMNS:
            lines[SHOWN_COLUMNS:] = [f"  and {len(lines) - SHOWN_COLUMNS:,} more"]
        error = ColumnError("\n".join([f"{self.table}: {problem}. Its columns are:", *lines, fix]))
        return with_outline(error, "The columns are missing, or it is unclear which to use.", self.table)


class Choice(NamedTuple):
    """The chosen columns, as the table spells them."""

    sources: list[str]
    targets: list[str]


def choose_columns(columns: Columns, settings: DataSettings, spec: ColumnSpec, warnings: list[str]) -> Choice:
    """The columns that the user named, or else those with usual names. Raises `ColumnError` where none fit."""
    fix = _how_to_name(spec.roles)
    role_by_name = {name: role for role, names in zip(spec.roles, spec.named(settings), strict=True) for name in names}
    for name, role in role_by_name.items():
        if not columns.find(name, nested=True):
            raise columns.error(f"no single column matches data.{role}={name!r}", fix + _hint(columns))
    if spec.trained_on and not settings.sources and (trained_column := columns.find(spec.trained_on)):
        return Choice([trained_column], [])

    fitting = _fitting_sets(columns, spec.expected(settings), set(role_by_name))
    if spec.targets_are_optional and not settings.targets:
        with_classes = [names for names in fitting if _holds_classes(columns, names[-1])]
        fitting = [names for names in fitting if names not in with_classes]
        if with_classes and not fitting:
            column = with_classes[0][-1]
            warnings.append(f"{columns.table}: {column!r} holds numbers or classes, so it is not taken for summaries.")
    if not fitting and len(spec.roles) == len(columns.own_names) == 1:
        fitting = [tuple(columns.own_names)]
    if not fitting:
        if choice := _instruction_columns(columns, settings, spec):
            return choice
        unnamed = tuple(role for role in spec.roles if role not in role_by_name.values()) or spec.roles
        problem = "which columns to use" if unnamed == spec.roles else f"which column is the {unnamed[0]}"
        raise columns.error(f"cannot tell {problem}", _how_to_name(unnamed) + _hint(columns))

    best = fitting[0]
    source_count = max(1, len(settings.sources)) if "source" in spec.roles else 0
    choice = Choice(list(best[:source_count]), list(best[source_count:]))
    if both := set(choice.sources) & set(choice.targets):
        raise columns.error(f"{both.pop()!r} is both the source and a target", fix)
    if spec.sources_are_long and not settings.sources:
        _check_for_a_label(columns, choice, spec)
    if len(fitting) > 1:
        warnings.append(
            f"{columns.table}: using {' → '.join(best)}, though {' → '.join(fitting[1])} would also fit. {fix}"
        )
    return choice


def _fitting_sets(columns: Columns, expected: Iterable[tuple[str, ...]], named: set[str]) -> list[tuple[str, ...]]:
    """The expected sets of names that the table has, as it spells them, best first."""
    fitting = []
    for names in expected:
        # A usual name inside a mapping, such as meta.source, is rarely the text.
        matches = tuple(filter(None, (columns.find(name, nested=name in named) for name in names)))
        if len(matches) == len(names) and matches not in fitting:
            fitting.append(matches)
    return fitting


def _holds_classes(columns: Columns, column: str) -> bool:
    """Whether a column has only numbers, or is a classifier's `target`, in which a few short values recur."""
    cells = [str(cell).strip() for cell in columns.cells[column]]
    if not cells:
        return False
    are_few_and_short = 2 * len(set(cells)) <= len(cells) and max(map(len, cells)) < LABEL_CHARACTERS
    return not any(map(str.isalpha, "".join(cells))) or (plain_name(column) == "target" and are_few_and_short)


def _instruction_columns(columns: Columns, settings: DataSettings, spec: ColumnSpec) -> Choice | None:
    """The columns of instruction data (Alpaca's, Dolly's, prompts with completions), or None for other data."""
    sources = _present(columns, settings.sources, _INSTRUCTION_NAMES)
    if not sources or "source" not in spec.roles:
        return None
    if not spec.has_targets:
        return Choice(sources, [])
    targets = _present(columns, settings.targets, _RESPONSE_NAMES)
    return Choice(sources, targets) if len(targets) == max(1, len(settings.targets)) else None


def _present(columns: Columns, named: list[str], usual: tuple[str, ...]) -> list[str]:
    """The columns that the table has among the named ones, or among the usual ones if none are named."""
    matches = (columns.find(name, nested=bool(named)) for name in named or usual)
    return [column for column in matches if column]


def _check_for_a_label(columns: Columns, choice: Choice, spec: ColumnSpec) -> None:
    """Refuses a guessed source that seems a title, a name or an address, where another column has longer texts."""
    (source,) = choice.sources
    source_length = columns.median_characters(source)
    is_address = bool(re.fullmatch(r"https?://\S+", str(columns.sample(source))))
    is_shorter_than_its_summary = spec.targets_are_shorter and any(
        isinstance(columns.sample(target), str) and source_length < columns.median_characters(target)
        for target in choice.targets
    )
    if source_length >= LABEL_CHARACTERS and not is_address and not is_shorter_than_its_summary:
        return
    others = (column for column in columns.own_names if column not in choice.targets)
    longest = max(others, key=columns.median_characters)
    if columns.median_characters(longest) > max(2 * source_length, 1.5 * LABEL_CHARACTERS):
        problem = f"{source!r} has only a few words, and {longest!r} has longer texts"
        raise columns.error(problem, f"Say which to read, such as --set {shlex.quote(f'data.source={longest}')}.")


def _how_to_name(roles: tuple[str, ...]) -> str:
    pronoun = "them" if len(roles) > 1 else "it"
    flags = " ".join(f"--set data.{role}=NAME" for role in roles)
    return f"Name {pronoun} with {flags}."


def _hint(columns: Columns) -> str:
    """A further line of advice for a `translation` mapping or a table without a header, else ""."""
    languages = [column.removeprefix("translation.") for column in columns.cells if column.startswith("translation.")]
    if languages:
        return f"\nFor a translation, each NAME is a language: {', '.join(languages[:SHOWN_COLUMNS])}."
    if any(len(column.split()) > 2 or column.endswith(".") for column in columns.cells):
        names = ["source", "target", *(f"column{number}" for number in range(3, len(columns.cells) + 1))]
        return f"\nIf the file has no header row, name its columns in order: --set 'data.columns=[{', '.join(names)}]'."
    return ""


def _flatten(cells: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each cell with its dotted name. A list of records gives itself, and the fields of its first record."""
    for name, value in cells.items():
        if not isinstance(value, dict):
            yield f"{prefix}{name}", value
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict):
            yield from _flatten(inner, f"{prefix}{name}.")
