"""The table of the `label` command: its rows as they were read, and as they are written with their labels."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gistline_core.batch.output_file import Layout, OutputFile
from gistline_core.batch.overwriting import named_inputs
from gistline_core.batch.teacher.examples import Reference
from gistline_core.batch.teacher.labelling import Label
from gistline_core.config import DataSettings
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.forgotten import Forgotten
from gistline_core.data.origins import held_out_keys
from gistline_core.data.preprocessing import map_cells, preprocessor
from gistline_core.data.readers import ColumnSpec, Origin, ReadingLog, Row
from gistline_core.data.readers.folders import UNSPLIT
from gistline_core.data.readers.origin import COMPLETION_TOKENS, LEFT_OUT, PROMPT_TOKENS, SECONDS, WRITTEN_BY
from gistline_core.data.readers.replayable import Replayable
from gistline_core.data.source_hashes import source_key
from gistline_core.data.split_column import by_split_column
from gistline_core.data.splitting import splits_to_hash
from gistline_core.data.teaching import Teaching
from gistline_core.data.unlabelled import check_targets_were_found, find_texts, read_texts
from gistline_core.errors import InputError
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.records import plain_name

SOURCE, SUMMARY, SPLIT = "text", "summary", "split"
LABEL_COLUMNS = (SUMMARY, WRITTEN_BY, PROMPT_TOKENS, COMPLETION_TOKENS, SECONDS, LEFT_OUT)


class _Entry(NamedTuple):
    """A row as its file has it, and as a teacher may see it."""

    split: str
    """The split of its file."""
    row: Row
    source: str
    """The source after `data.preprocess`."""
    unusable: str | None
    """Why no part of it may be sent."""


class TextTable:
    """All the rows of the user's data, in order. They are read once, so a fault shows before anything is sent."""

    def __init__(self, settings: DataSettings, spec: ColumnSpec, forgotten: Forgotten) -> None:
        self._settings, self._spec, self._forgotten = settings, spec, forgotten
        self._preprocess = preprocessor(settings.preprocess)
        self.reading = ReadingLog()

        unmasked = settings.model_copy(update={"preprocess": None})  # the rows go into the output as they are
        self._tables = find_texts(unmasked, spec, self.reading.warnings)
        self._entries = Replayable(
            self._entry(split, row)
            for split, tables in self._tables.items()
            for table in tables
            for row in read_texts(table, split, unmasked, spec, self.reading)
        )
        if not any(character.isalpha() for entry in self._entries for character in entry.source):  # such as only ids
            first_table = next(iter(self._tables.values()))[0]
            raise InputError(f"{first_table.name} has no texts.\nCheck that it is the right file, and complete.")
        check_targets_were_found(settings, spec, self.reading)

    @property
    def files(self) -> list[str]:
        """The paths of the files that were read, and of all the files and folders that the settings name."""
        read = [path for tables in self._tables.values() for table in tables for path in table.paths]
        return read + named_inputs(self._settings)

    @property
    def prompt(self) -> LlmPrompt | None:
        """The prompt that was taken off the texts, after `data.preprocess` and without any forgotten text."""
        prompt = self.reading.prompt
        return prompt.masked(self._forgotten.taken_out).masked(self._preprocess) if prompt else None

    def count(self) -> tuple[int, int]:
        """The number of rows, and of those that have a summary."""
        has_summary = Counter(bool(entry.row.targets) for entry in self._entries)
        return has_summary.total(), has_summary[True]

    def unlabelled_sources(self) -> Iterator[str]:
        """The text to send for each row that needs a summary."""
        return (entry.source for entry in self._entries if not entry.row.targets and not entry.unusable)

    def references(self) -> Iterator[Reference]:
        """People's summaries in the rows that a training would not hold out, after `data.preprocess`."""
        if not any(row.targets for _, row in self._usable_rows()):
            return
        marked, rows = by_split_column(self._usable_rows(), self._tables)
        held_out = held_out_keys(rows, splits_to_hash(self._tables, marked), self._settings)
        for _, row in self._usable_rows():
            if row.origin == Origin.DATA and source_key(row.source) not in held_out:
                yield row.source, self._preprocess(row.targets[0])

    def teaching(self, teacher: str, labels: Mapping[str, Label]) -> Teaching:
        """How many of the rows without a summary these labels fill, and why the others are left out."""
        unlabelled = (entry for entry in self._entries if not entry.row.targets)
        return Teaching.of(teacher, (self._label(entry, labels).left_out for entry in unlabelled))

    def write(self, output: OutputFile, labels: Mapping[str, Label]) -> None:
        """Writes every row with its `summary`, under such names that a training finds the right columns unaided."""
        columns = list(dict.fromkeys(column for entry in self._entries for column in entry.row.columns))
        source_column = self._usual_source_column()
        added = [*([] if source_column else [SOURCE]), *([] if len(self._tables) == 1 else [SPLIT]), *LABEL_COLUMNS]
        names = self._output_names(columns, source_column or SOURCE, added)
        # A cell of CSV is read as a list only where most of its column's are.
        all_lists = output.path.suffix.lower() != ".jsonl" and any(len(one.row.targets) > 1 for one in self._entries)

        def rows() -> Iterator[dict[str, Any]]:
            """Each row of the output, by column."""
            for entry in self._entries:
                row = entry.row
                cells = {names[column]: cell for column, cell in row.columns.items()}
                if row.targets:
                    summaries = row.targets
                    new = {WRITTEN_BY: Origin.TEACHER.value if row.origin == Origin.TEACHER else None}
                else:
                    label = self._label(entry, labels)
                    summaries = [label.summary]
                    new = {WRITTEN_BY: None, LEFT_OUT: label.left_out} | label.cells
                summary = summaries if all_lists or len(summaries) > 1 else summaries[0]
                split = "train" if entry.split == UNSPLIT else entry.split
                values = cells | {SOURCE: row.source, SPLIT: split, SUMMARY: summary, LEFT_OUT: None} | new
                yield cells | {column: values.get(column) for column in added}

        output.write_rows(Layout(list(dict.fromkeys([*names.values(), *added])), self.reading.separator), rows)

    def _entry(self, split: str, row: Row) -> _Entry:
        if not row.source.strip():
            return _Entry(split, row, "", "no source")
        if has_broken_unicode(row.source, *row.targets):
            return _Entry(split, row, "", "broken Unicode")
        source = self._preprocess(row.source)
        is_forgotten = bool(self._forgotten.row_keys) and (
            self._forgotten.covers(row.source, [row.targets, row.columns])
            or self._forgotten.covers(source, map_cells(self._preprocess, row.targets))
        )
        return _Entry(split, row, source, "forgotten" if is_forgotten else None)

    def _usable_rows(self) -> Iterator[tuple[str, Row]]:
        """The pairs of split and row that a training would get, with their sources after `data.preprocess`."""
        return ((one.split, one.row._replace(source=one.source)) for one in self._entries if not one.unusable)

    def _label(self, entry: _Entry, labels: Mapping[str, Label]) -> Label:
        return Label(left_out=entry.unusable) if entry.unusable else labels[entry.source]

    def _usual_source_column(self) -> str | None:
        """The column that holds each row's whole source under a usual name. None if there is none."""
        column = self.reading.files[0].source
        is_usual = plain_name(column) in {source for source, _ in self._spec.usual_names}
        is_whole = all((entry.row.columns.get(column) or "") == entry.row.source for entry in self._entries)
        return column if is_usual and is_whole else None

    def _output_names(self, columns: list[str], source: str, added: list[str]) -> dict[str, str]:
        """Each input column's name in the output. `input_` comes before one that would be mistaken for ours."""
        reserved = set(map(plain_name, added)) | self._preferred_names(columns, source)
        continued = self._continued_columns(columns)
        names = {}
        for column in columns:
            name = column
            if plain_name(column) in reserved and column not in continued:
                while name in columns:
                    name = f"input_{name}"
            names[column] = name
        return names

    def _preferred_names(self, columns: list[str], source: str) -> set[str]:
        """The plain names of the columns that a training would read in place of the source and `summary`."""
        ours = (plain_name(source), SUMMARY)
        present = {*map(plain_name, columns), *ours}
        pairs = self._spec.expected(DataSettings())
        better_pairs = (pair for pair in pairs[: pairs.index(ours)] if present.issuperset(pair))
        return {name for pair in better_pairs for name in pair} - set(ours)

    def _continued_columns(self, columns: list[str]) -> set[str]:
        """The added columns that the input may have with the same meaning, as an earlier output does."""
        continued = {PROMPT_TOKENS, COMPLETION_TOKENS, SECONDS}
        if all(file.targets in ([], [SUMMARY]) for file in self.reading.files):
            continued.add(SUMMARY)
        writers = {str(entry.row.columns.get(WRITTEN_BY) or "") for entry in self._entries}
        if WRITTEN_BY in columns and writers <= {"", Origin.TEACHER}:
            continued |= {WRITTEN_BY, LEFT_OUT}
        return continued
