"""The Python API. The command line calls it too."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from gistline.launch.request import Request, open_model, ready_pin
from gistline.launch.run import run_request
from gistline.launch.stack import connected, find_registry
from gistline_core.batch.input_file import sources_of
from gistline_core.config import DataSettings, config_for, load_config, read_settings
from gistline_core.data.readers.in_memory import save_as_files
from gistline_core.files import atomic_file, hash_values
from gistline_core.home import home
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.outputs import Output
from gistline_core.inference.predictor import Predictor
from gistline_core.inference.preprocessing import TextFunction, preprocessor
from gistline_core.messages import log, quiet_libraries, show_messages
from gistline_core.promotion import two_models
from gistline_core.promotion.champion import promote_by_hand, roll_back
from gistline_core.registry.privacy import with_text_setting_of
from gistline_core.registry.version import Version
from gistline_core.report.contents import ReportContents
from gistline_core.report.pages import write_page
from gistline_core.report.result import CompareResult, RunResult
from gistline_core.report.status import status_of
from gistline_core.report.unquoted import unquoted_fields
from gistline_core.report.upkeep import refresh_or_warn, refreshing_ended_waits
from gistline_core.scoring.audit import summaries_in
from gistline_core.scoring.bootstrap import Score
from gistline_core.scoring.evaluation import score_all
from gistline_core.scoring.metrics.descriptive import OMITTED
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED, findings_in
from gistline_core.scoring.preparation import for_language, pin_metrics
from gistline_core.tasks import TASKS

if TYPE_CHECKING:
    from pandas import DataFrame


Settings = Mapping[str, Any] | None
"""Dotted keys and their values, like `--set`."""


@contextmanager
def as_path(data: Any) -> Iterator[Any]:
    """Yields a path to the data.

    A path or None is yielded unchanged. A DataFrame, a Dataset or records are saved as files that last for the block.
    """
    with TemporaryDirectory(prefix="gistline-") as folder:
        yield data if isinstance(data, str | PathLike | None) else save_as_files(data, Path(folder))


def run(
    pipeline: str,
    *,
    data: Any = None,
    model: str | Path | None = None,
    name: str | None = None,
    output: str | Path | None = None,
    config: str | Path | Sequence[str | Path] = (),
    settings: Settings = None,
    promote: bool | None = None,
    cache: bool = True,
    stack: str | None = None,
    verbose: bool = False,
) -> RunResult:
    """Runs a pipeline as the command line does, and returns its result.

    `settings` maps dotted keys to values, like `--set`.
    """
    show_messages(verbose)
    files = [config] if isinstance(config, str | Path) else config
    with as_path(data) as path:
        flags = {"data.path": path, "model.name": model, "name": name, "output": output, "promote": promote}
        given = {key: value for key, value in flags.items() if value is not None} | dict(settings or {})
        if not cache:
            given["enable_cache"] = False
        result = run_request(Request(pipeline=pipeline, settings=read_settings(files, given), stack=stack))

    for warning in result.warnings:
        log.warning(warning)
    return result


@dataclass(frozen=True)
class Model:
    """A model that is ready to answer."""

    name: str
    """`NAME@N` for a registered version; else the folder or the hub id."""
    folder: Path
    _predictor: Predictor = field(repr=False)
    _data: DataSettings = field(repr=False)
    _preprocess: TextFunction = field(repr=False)

    def predict(self, texts: Any) -> list[str | None]:
        """The output text for each text or record, in order. `texts` may also be a DataFrame or a `datasets.Dataset`.

        An answer that the guard withholds is None. Warnings are logged, with their rows.
        """
        return self._predictor.answers_to(self._sources(texts))

    def run(self, texts: Any) -> list[Output]:
        """Like `predict`, but each output is an object with its `text`, `confidence`, `withheld` and `warnings`."""
        return self._predictor.run(self._sources(texts))

    def _sources(self, texts: Any) -> list[str]:
        manifest = self._predictor.manifest
        sources = sources_of(texts, self._data, TASKS[manifest.task].columns, manifest.inputs, manifest.llm_prompt)
        return list(map(self._preprocess, sources))


def load(model: str | Path, *, settings: Settings = None, stack: str | None = None) -> Model:
    """Loads `NAME`, `NAME@N`, a folder or a hub id. `settings` overrides what is stored, like `--set`."""
    quiet_libraries()
    given = read_settings(flags=settings)
    pin, predictor = open_model(str(model), given, stack)
    data = config_for(None, given).parameters.data
    return Model(pin.name, predictor.family.folder, predictor, data, preprocessor(data.preprocess))


@dataclass(frozen=True)
class CheckResult:
    """What `check` found: the scores of the whole table, and the findings for each row."""

    metrics: dict[str, float]
    scores: dict[str, Score] = field(repr=False)
    """The metrics again, each with its interval and signature."""
    rows: list[dict[str, Any]] = field(repr=False)
    """The rows in order, each with its `source`, `summary`, `faithfulness`, `unsupported` spans and `doubtful` flag.

    A row's `sentences` each have their `text`, the judge's `score` or None, and the passages that are their `evidence`.
    """
    _findings: list[Finding] = field(repr=False)

    def to_dataframe(self) -> "DataFrame":
        """The `rows` as a pandas DataFrame."""
        from pandas import DataFrame

        return DataFrame(self.rows)


def check(data: Any, *, settings: Settings = None) -> CheckResult:
    """Checks each summary against its source, and returns the scores and each row's findings.

    `data` is a path, a DataFrame, a Dataset or records.
    """
    quiet_libraries()
    with as_path(data) as path:
        flags = {"data.path": path, "score.metrics": [UNSUPPORTED], "score.judge_rows": None, **(settings or {})}
        parameters = TASKS["summarize"].prepare(load_config("summarize", flags=flags).parameters)
        summaries = summaries_in(parameters.data, TASKS["summarize"].columns)

    names = [name for name in parameters.score.metrics if name != OMITTED]  # it needs a reference besides the summary
    score = parameters.score.model_copy(update={"metrics": names})
    score = for_language(score, ((row.source, row.text) for row in summaries.rows if not row.absent))
    measured, scores = score_all(summaries, pin_metrics(score, [FAITHFULNESS], parameters.model.local_files_only))

    findings = [finding for finding in findings_in(measured, summaries.rows) if finding]
    rows = [
        {
            "source": row.source,
            "summary": row.text,
            "faithfulness": finding.confidence,
            "unsupported": finding.unsupported_texts,
            "doubtful": finding.doubtful,
            "sentences": [
                {
                    "text": finding.summary[slice(*sentence.span)],
                    "score": sentence.score,
                    "evidence": [row.source[start:end] for start, end in sentence.evidence],
                }
                for sentence in finding.sentences
            ],
        }
        for row, finding in zip(summaries.rows, findings, strict=True)
    ]
    return CheckResult({name: score.value for name, score in scores.items()}, scores, rows, findings)


def compare(
    first: str | Path,
    second: str | Path,
    *,
    data: Any = None,
    output: str | Path | None = None,
    settings: Settings = None,
    stack: str | None = None,
) -> CompareResult:
    """Tests the second model against the first, writes an HTML report, and returns the result.

    Both models are scored on `data`, or without it on the second model's test rows.
    """
    quiet_libraries()
    registry = find_registry(stack)
    with as_path(data) as path, TemporaryDirectory(prefix="gistline-") as folder:
        report = Path(output or home("comparisons") / f"{hash_values(first, second, path, settings)[:12]}.html")
        report = report.expanduser()
        given = read_settings(flags=settings)
        baseline = two_models.ComparedModel(ready_pin(str(first), given, registry), registry)
        candidate = two_models.ComparedModel(ready_pin(str(second), given, registry), registry)

        task = candidate.manifest.task
        defaults = {"data.path": path, "score.slices": [] if path else candidate.settings.get("score.slices", [])}
        defaults |= two_models.own_scoring(candidate, config_for(None, given).parameters.gate)
        parameters = load_config(task, flags=defaults | dict(settings or {})).parameters
        parameters = parameters.model_copy(update={"score": TASKS[task].prepare(parameters).score})
        parameters = with_text_setting_of([baseline.pin, candidate.pin], registry, parameters)
        two_models.check_report_path(report, parameters.data, [baseline, candidate])

        comparison, profile = two_models.compare(baseline, candidate, parameters, Path(folder))
        differences = two_models.differences(baseline, candidate)
        contents = ReportContents(
            candidate.pin.name,
            parameters,
            candidate.manifest,
            profile,
            comparison,
            comparison.verdict,
            differences=differences,
            status=status_of(registry, candidate.pin, comparison),
        )
        with atomic_file(report) as partial:
            shutil.copyfile(write_page(contents, Path(folder)).path, partial)

        outcome = dict(contents.outcome())
        if not parameters.report.text:
            outcome |= unquoted_fields(contents)
        return CompareResult(
            **outcome,
            models=[baseline.pin.name, candidate.pin.name],
            metrics=[comparison.baselines["champion"].summary.values, comparison.summary.values],
            settings=differences,
            report=str(report.absolute()),
        )


def promote(model: str, *, reason: str | None = None, stack: str | None = None) -> str:
    """Makes `NAME@N` the champion, whatever the gate decided, and returns the new champion as `NAME@N`."""
    quiet_libraries()
    registry = find_registry(stack)
    with refreshing_ended_waits(registry, model.partition("@")[0]):
        champion = promote_by_hand(registry, model, reason)
    refresh_or_warn(registry, champion)
    _mirror_in_zenml(champion, stack)
    return str(champion)


def rollback(name: str, *, reason: str | None = None, stack: str | None = None) -> str:
    """Restores the previous champion, and returns it as `NAME@N`."""
    quiet_libraries()
    registry = find_registry(stack)
    with refreshing_ended_waits(registry, name):
        withdrawn, restored = roll_back(registry, name, reason)
    refresh_or_warn(registry, withdrawn)
    _mirror_in_zenml(restored, stack)
    return str(restored)


def _mirror_in_zenml(champion: Version, stack: str | None) -> None:
    """Records the registry's new champion in ZenML's model versions too."""
    with connected(stack):
        from steps.runtime.model_versions import mirror_champion

        mirror_champion(champion)
