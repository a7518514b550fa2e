"""`review --labels`: takes judgments from a table, for those rows whose summary the version really writes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory

from gistline_core.config import DataSettings
from gistline_core.config.evaluation import JUDGE_ROWS
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.forgotten import Forgotten
from gistline_core.data.preprocessing import map_cells, preprocessor
from gistline_core.data.readers import ReadingLog, Row, Table, has_values, is_folder, read_rows, shown
from gistline_core.data.readers.columns import ColumnError
from gistline_core.data.rows import Rows, rows_of_predictions
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError, excerpt, line_error
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.preprocessing import require_function
from gistline_core.inference.records import Inputs, cell_at
from gistline_core.messages import log, progress_bar
from gistline_core.models.folder import read_manifest
from gistline_core.models.loading import load_predictor
from gistline_core.models.trained_rows import seen_in_training
from gistline_core.registry.client import Registry
from gistline_core.registry.forgetting.ledger import all_forgotten
from gistline_core.registry.guarding import judge_settings_of
from gistline_core.registry.labels import SummarizedRow, known_rows, plain_form
from gistline_core.registry.version import Version
from gistline_core.registry.votes import TABLE, Vote, VoteStore
from gistline_core.scoring.judge_pins import can_read, open_judge, pin_judge
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS
from gistline_core.tasks import TASKS

_SUMMARIZE = TASKS["summarize"]
_MOST_OTHER_SUMMARIES = 0.1
"""The share of a table's sources that may lack the version's own summary. Beyond it, the rest is no random sample."""
# A spreadsheet saves TRUE and FALSE in its own language.
_YES = {"true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина"}
_NO = {"false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "onwaar", "ложь"}
_YES_OR_NO = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_SPELLINGS = {"faithful": _YES_OR_NO | {"right": True, "wrong": False}, "incomplete": _YES_OR_NO}


@dataclass(frozen=True)
class LabelImport:
    """How many of a table's labels were new, changed or stored already, and what became of its other rows."""

    new: int
    changed: int
    unchanged: int
    disputed: int
    """How many summaries the table calls both right and wrong. They count as wrong."""
    reading: ReadingLog


@dataclass(frozen=True)
class _Judgment:
    """One row of the table."""

    line: int
    source: str
    """The source as the model reads it."""
    summaries: set[str]
    """The summary as the table has it, and as `data.preprocess` returns it."""
    faithful: bool
    incomplete: bool | None


def take_labels(registry: Registry, version: Version, path: str, data: DataSettings) -> LabelImport:
    """Stores a table's labels for a version. Raises InputError, and stores nothing, if they are not about it."""
    if is_folder(path):
        raise InputError(f"{shown(path)} is a folder.\nName one of its files.")
    manifest = version.manifest or read_manifest(registry.folder(version))
    require_function(str(version), manifest.preprocess, data.preprocess)

    store = VoteStore(registry, version)
    known = known_rows(store)
    reading = ReadingLog()
    judgments = list(_read(path, data, manifest, known, all_forgotten(registry), reading))
    unknown = {key: one.source for one in judgments if (key := source_key(one.source)) not in known}
    written = _summarize(registry, version, list(unknown.values()))

    by_row: dict[str, list[_Judgment]] = {}
    unseen_sources = set()
    for judgment in judgments:
        key = source_key(judgment.source)
        if not (row := known.get(key) or written.get(key)):
            reading.leave_out(f"a source that {version} was trained on", shown(path), judgment.line)
            continue
        unseen_sources.add(key)
        if plain_form(row.summary) not in judgment.summaries:
            reading.leave_out(f"a summary that {version} does not write", shown(path), judgment.line)
        else:
            by_row.setdefault(row.id, []).append(judgment)
    if not by_row:
        raise _refusal(f"{shown(path)} has no label for {version}.", reading)
    if (others := len(unseen_sources) - len(by_row)) > _MOST_OTHER_SUMMARIES * len(unseen_sources):
        raise _refusal(
            f"{shown(path)} lacks the summary of {version} for {others:,} of its {len(unseen_sources):,} sources. "
            "The others would be no fair sample, so no label was taken.",
            reading,
        )

    votes = [_vote(row, same_row) for row, same_row in by_row.items()]
    new_rows = _with_judge_scores(registry, version, [row for row in written.values() if row.id in by_row])
    with store.changing() as polls:
        store.add_rows([row.bare_record() for row in new_rows])
        earlier = polls.faithfulness.latest()
        added = [vote for vote in votes if not _repeats(vote, earlier.get(vote.row))]
        polls.faithfulness.votes += added

    changed = sum(vote.row in earlier for vote in added)
    disputed = sum(len({judgment.faithful for judgment in same_row}) > 1 for same_row in by_row.values())
    return LabelImport(len(added) - changed, changed, len(votes) - len(added), disputed, reading)


def _read(
    path: str,
    data: DataSettings,
    manifest: Manifest,
    known: dict[int, SummarizedRow],
    forgotten: Forgotten,
    reading: ReadingLog,
) -> Iterator[_Judgment]:
    """Yields the table's judgments. Rows that have none, or hold a forgotten text, are counted in `reading`."""
    preprocess = preprocessor(data.preprocess)
    rows = _table_rows(path, data.model_copy(update={"preprocess": None}), manifest.inputs, reading)
    if rows and all(cell_at(row.columns, "faithful") is None for row in rows):
        raise InputError(
            f"{shown(path)} has no column `faithful`. Its columns are {excerpt(list(rows[0].columns), 200)}.\n"
            "Add it, with true for each right summary and false for each wrong one."
        )

    for row in rows:
        faithful = _flag(row, "faithful")
        summary = "\n".join(row.targets)
        if not summary and _YES_OR_NO.get(str(cell_at(row.columns, "withheld")).strip().casefold()):
            raise line_error(
                row.file,
                row.line,
                "the summary is withheld, and without the withheld ones the rows are no fair sample.\n"
                "Judge what `predict` writes with --set guard.threshold=off.",
            )
        if faithful is None or not row.source.strip():
            reading.leave_out("no judgment" if faithful is None else "no source", row.file, row.line)
            continue
        if has_broken_unicode(row.source, summary):
            reading.leave_out("broken Unicode", row.file, row.line)
            continue

        source = manifest.llm_prompt.taken_off(row.source) if manifest.llm_prompt else row.source
        if source_key(source) not in known:  # a stored source has been through the function already
            source = preprocess(source)
        if forgotten.covers(source, map_cells(preprocess, row.columns)):
            reading.leave_out("forgotten", row.file, row.line)
        else:
            summaries = {plain_form(summary), plain_form(preprocess(summary))}
            yield _Judgment(row.line, source, summaries, faithful, _flag(row, "incomplete"))


def _table_rows(path: str, data: DataSettings, inputs: Inputs | None, reading: ReadingLog) -> list[Row]:
    """The rows that are not blank. `prediction` comes before any other summary, which may be a reference.

    A model's several source columns are put together as in training. A table without them has the whole source in one.
    """
    usual = (("source", "summary"), *_SUMMARIZE.columns.usual_names)
    trained_on = inputs.columns if inputs and not inputs.is_composed else []
    sources = dict.fromkeys(["source", *trained_on, *(source for source, _ in usual)])
    names = (*((source, "prediction") for source in sources), *usual)
    columns = replace(_SUMMARIZE.columns, usual_names=names, sources_are_long=False)

    def read(settings: DataSettings) -> list[Row]:
        return [row for row in read_rows(Table((path,)), "test", settings, columns, reading) if has_values(row.columns)]

    try:
        return read(data.reading(inputs))
    except ColumnError:
        return read(data)


def _flag(row: Row, column: str) -> bool | None:
    """The yes or no in a row's cell, or None if that is blank. Raises InputError for anything else."""
    cell = cell_at(row.columns, column)
    if cell is None or not (word := str(cell).strip().casefold()):
        return None
    if word not in _SPELLINGS[column]:
        raise line_error(
            row.file, row.line, f"{column} is {excerpt(cell)}.\nWrite true or false, yes or no, or 1 or 0."
        )
    return _SPELLINGS[column][word]


def _summarize(registry: Registry, version: Version, sources: list[str]) -> dict[int, SummarizedRow]:
    """The version's summary of each source that it was not trained on, by the source's key."""
    if not sources:
        return {}
    model = registry.folder(version)
    with TemporaryDirectory(prefix="gistline-") as folder:
        seen = seen_in_training(_as_rows(sources, Path(folder, "given.arrow")), model)
        if seen.all():
            return {}
        unseen = _as_rows(list(compress(sources, ~seen)), Path(folder, "unseen.arrow"))
        predictor = load_predictor(model)
        outputs = _SUMMARIZE.predict(predictor, unseen, seed=0, title="Checking the summaries")
    guard_judge = version.guard.judge_name if version.guard else None
    rows = [
        SummarizedRow({"source": output.source, "prediction": output.text}, None, output.confidence, guard_judge)
        for output in outputs.rows
    ]
    return {row.key: row for row in rows}


def _with_judge_scores(registry: Registry, version: Version, rows: list[SummarizedRow]) -> list[SummarizedRow]:
    """The rows, of which the version's judge has read as many as it read in the run. No text goes to an endpoint."""
    settings = judge_settings_of(registry, version)
    was_judged = FAITHFULNESS in version.metrics and bool(registry.parameters(version))
    if not (rows and was_judged and settings.judge) or settings.judge_is_endpoint:
        return rows
    try:
        judge = open_judge(pin_judge(settings, offline=False))
    except InputError as error:
        log.warning(f"The judge of {version} does not read the new rows: {error}")
        return rows

    readable = [row for row in sorted(rows, key=lambda row: row.key) if can_read(settings, row.source, row.summary)]
    sample = readable[: JUDGE_ROWS if settings.judge_rows == "auto" else settings.judge_rows]
    scores = {}
    with progress_bar("Judging", len(sample)) as bar:
        for row in sample:
            (finding,) = judge.findings([row.source], [row.summary])
            scores[row.id] = finding.confidence
            bar.update()
    return [replace(row, judge_score=scores.get(row.id)) for row in rows]


def _as_rows(sources: list[str], path: Path) -> Rows:
    return rows_of_predictions(({"source": source, "targets": []} for source in sources), path, ("source", "targets"))


def _vote(row: str, judgments: list[_Judgment]) -> Vote:
    """The vote for a row that the table judges once or more. A fault counts if any of the judgments found it."""
    incomplete = [judgment.incomplete for judgment in judgments if judgment.incomplete is not None]
    return Vote(
        row=row,
        reviewer=TABLE,
        choice="right" if all(judgment.faithful for judgment in judgments) else "wrong",
        incomplete=any(incomplete) if incomplete else None,
    )


def _repeats(vote: Vote, earlier: Vote | None) -> bool:
    """Whether a vote says nothing that the row's earlier vote does not."""
    return earlier is not None and vote.choice == earlier.choice and vote.incomplete in (None, earlier.incomplete)


def _refusal(problem: str, reading: ReadingLog) -> InputError:
    """The error for a table of which too few rows count, with the reasons."""
    read_as = "".join(f" It was read as {use.columns}." for use in reading.files)
    lines = [problem + read_as, *(f"  {rows}" for rows in reading.left_out)]
    fix = "Judge what `predict` writes for new sources. For summaries in another column, add --set data.target=NAME."
    return InputError("\n".join([*lines, fix]))
