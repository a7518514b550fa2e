"""`models compare`: two models on the same rows, with no change to the registry."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

from gistline_core.batch.overwriting import check_output, named_inputs
from gistline_core.config import DataSettings, GateSettings, Parameters
from gistline_core.config.section import flatten
from gistline_core.data.loading import load_splits
from gistline_core.data.preprocessing import TextFunction, map_cells, preprocessor
from gistline_core.data.profile import Profile
from gistline_core.data.readers.columns import ColumnError
from gistline_core.data.readers.reading_log import FileUse
from gistline_core.data.rows import Rows, columns_of, rows_of_predictions, with_sources_from
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Manifest
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import ModelPin
from gistline_core.models.trained_rows import unseen_rows
from gistline_core.promotion.comparison import Comparison
from gistline_core.promotion.gate import decide
from gistline_core.promotion.pair import Pair
from gistline_core.promotion.truer import RERANKED_BY
from gistline_core.promotion.verdict import Rival
from gistline_core.registry.client import Registry
from gistline_core.registry.forgetting.ledger import all_forgotten
from gistline_core.registry.labels import confidence_in
from gistline_core.registry.version import Version
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, SUMMARY_FILE, Evaluation
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.length import SECONDS
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.scoring.preparation import check_columns, for_language, pin_metrics
from gistline_core.tasks import TASKS

# The fields of a stored prediction, besides its scores, that are not columns of the user's data.
_OWN_FIELDS = ("source", "targets", "prediction", "confidence", "withheld", "unsupported_spans")
_SCORING_KEYS = ("score.stem", "score.references", "score.language")
_MAPPINGS = ("gate.floors.", "search.space.", "train.extra.", "teacher.options.")
# What the report of a comparison has, and that of a training or an evaluation has not.
_REPORT_MARK = b'<span class="badge">Compared with '


@dataclass(frozen=True)
class ComparedModel:
    """One of the two models in a comparison, with what the registry has stored about it."""

    pin: ModelPin
    registry: Registry

    @cached_property
    def folder(self) -> Path:
        """The local folder of the model's files, which are fetched if need be."""
        return self.pin.fetch(self.registry)

    @cached_property
    def manifest(self) -> Manifest:
        """The manifest that the model is run with."""
        return self.pin.manifest_in(self.folder)

    @cached_property
    def version(self) -> Version | None:
        """The model's version in the registry. None for a model from anywhere else."""
        return self.registry.get(self.pin.name) if self.pin.origin == "registry" else None

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The model's settings by dotted key: any registered parameters, its guard, decoding, base and data hash."""
        stored = self.registry.parameters(self.version) if self.version else {}
        guard, promise = self.manifest.guard, self.manifest.promise
        actual = {
            "guard": {"threshold": guard and guard.threshold, "max_error": promise and promise.max_error},
            "generate": self.manifest.decoding.model_dump(),
            "base_model": self.manifest.base_model,
            "data_fingerprint": self.manifest.data_fingerprint,
        }
        return {"report.text": True} | dict(flatten(stored | actual))  # that key is stored only where it was set

    @cached_property
    def stored_predictions(self) -> list[dict[str, Any]]:
        """The test rows that the model was scored on when it was registered, with its outputs. Empty if it has none."""
        stored = self.registry.read_file(self.version, PREDICTIONS_FILE) if self.version else None
        return [json.loads(line) for line in (stored or b"").splitlines()]

    def predictions(self, rows: Rows, parameters: Parameters, folder: Path) -> Predictions:
        """The model's outputs for the rows: the stored ones where those apply, and otherwise new ones.

        `folder` is for temporary files.
        """
        if self._has_stored_outputs_for(rows):
            return self._reuse_stored_outputs(rows)
        if self.manifest.inputs and not (parameters.data.source or parameters.data.template):
            rows = with_sources_from(rows, self.manifest.inputs, folder)
        predictor = load_predictor(self.folder, self.manifest)
        return TASKS[self.manifest.task].predict(predictor, rows, parameters.score.seed, self.pin.name)

    def _has_stored_outputs_for(self, rows: Rows) -> bool:
        """Whether the stored outputs are generated texts for exactly these sources, made with the present manifest."""
        if TASKS[self.manifest.task].ability != "generate" or self.manifest != stored_manifest(self.folder):
            return False
        return [row["source"] for row in rows] == [record["source"] for record in self.stored_predictions]

    def _reuse_stored_outputs(self, rows: Rows) -> Predictions:
        """Predictions that join the stored outputs to these rows' references and columns."""
        has_confidence = all(confidence_in(stored) is not None for stored in self.stored_predictions)
        predictions = [
            Prediction(
                source=row["source"],
                references=row["targets"],
                columns=columns_of(row),
                text=stored["prediction"],
                confidence=stored["confidence"] if has_confidence else None,
                withheld=has_confidence and stored["withheld"],
                counts={"tokens": stored["gen_len"], "reached_limit": stored["at_limit"] / 100},
            )
            for row, stored in zip(rows, self.stored_predictions, strict=True)
        ]
        method = {"outputs": "the outputs stored with it"}
        if judge := self._stored_method().get(RERANKED_BY):
            method[RERANKED_BY] = judge
        return Predictions(rows=predictions, method=method)

    def _stored_method(self) -> dict[str, str]:
        """How the stored outputs were made. Empty if there is no record of that."""
        stored = self.registry.read_file(self.version, SUMMARY_FILE) if self.version else None
        return dict(json.loads(stored or "{}").get("method", {}))


def check_report_path(report: Path, data: DataSettings, models: list[ComparedModel]) -> None:
    """Raises InputError unless the report can be written there, replacing no file of the data or of a model."""
    inputs = named_inputs(data)
    for model in models:
        inputs.append(str(model.folder))
        if model.version:
            inputs.append(model.registry.files(model.version))
    check_output(str(report), inputs, _is_comparison_report)

    if report.suffix.lower() != ".html" or report.is_dir() or not report.absolute().parent.is_dir():
        raise InputError(f"--output {report}: give a file that ends in .html, in a folder that exists.")


def _is_comparison_report(file: IO[bytes]) -> bool:
    return any(_REPORT_MARK in line for line in file)


def compare(
    first: ComparedModel, second: ComparedModel, parameters: Parameters, folder: Path
) -> tuple[Comparison, Profile]:
    """The comparison of the second model with the first, made as the gate would, and the profile of the rows used.

    Only rows that neither model was trained on are scored.
    """
    if first.manifest.task != second.manifest.task:
        raise InputError(
            f"{first.pin.name} is a {first.manifest.task} model, and {second.pin.name} a {second.manifest.task} model."
        )
    rows, profile = _test_rows(first, second, parameters, folder)
    check_columns(rows, parameters.score.slices)
    given_rows = len(rows)
    for model in (first, second):
        rows = unseen_rows(rows, model.folder, _new_subfolder(folder))
    needed = [parameters.gate.metric]
    score = for_language(parameters.test_scores, rows.pairs(), needed)
    scoring = pin_metrics(score, needed, parameters.model.local_files_only)

    def evaluate(model: ComparedModel) -> Evaluation:
        """The model's evaluation on the test rows."""
        predictions = model.predictions(rows, parameters, _new_subfolder(folder))
        predictions.rows_left_out = given_rows - len(rows)
        return Evaluation.write(_new_subfolder(folder), predictions, scoring)

    theirs = evaluate(first)
    ours = evaluate(second)
    rival = Rival(kind="model", name=first.pin.name)
    verdict = decide(Pair(ours, theirs), rival, parameters.gate, seed=scoring.seed, slices=parameters.score.slices)
    return Comparison.gather(_new_subfolder(folder), ours, verdict, champion=theirs), profile


def own_scoring(model: ComparedModel, asked: GateSettings) -> dict[str, Any]:
    """The settings by which a version was gated, as defaults for a comparison. `asked` has what the user has set.

    A metric of the user's own is code, which is never loaded from a version, and speed needs the gate's rounds.
    """
    settings = {key: model.settings[key] for key in _SCORING_KEYS if key in model.settings}
    metric = model.settings.get("gate.metric")
    if metric in METRICS_BY_NAME and metric != SECONDS:
        settings["gate.metric"] = metric
    elif metric and metric != SECONDS and "metric" not in asked.model_fields_set:
        log.warning(
            f"The gate tested {model.pin.name} by {metric}. To compare by that metric, add --set gate.metric={metric}."
        )
    return settings


def differences(first: ComparedModel, second: ComparedModel) -> dict[str, list[Any]]:
    """Each setting in which the two models differ, with the first one's value and the second one's.

    A version of an earlier release has today's default for a setting that it lacks. A hub model has no settings of
    training, so those are left out. An entry of a mapping, such as a floor, is simply not set where it is missing.
    """
    defaults = dict(flatten(Parameters().model_dump(mode="json")))
    theirs, ours = (defaults | model.settings if model.version else model.settings for model in (first, second))
    return {
        key: [theirs.get(key), ours.get(key)]
        for key in theirs | ours
        if theirs.get(key) != ours.get(key) and (key.startswith(_MAPPINGS) or (key in theirs and key in ours))
    }


def _test_rows(
    first: ComparedModel, second: ComparedModel, parameters: Parameters, folder: Path
) -> tuple[Rows, Profile]:
    """The rows to compare the models on, and their profile.

    They come from the data that the user gave, or else from the stored test rows of the second model, or of the first.
    """
    data = parameters.data.reading(second.manifest.inputs, second.manifest.llm_prompt)
    spec = TASKS[parameters.task].columns
    if data.path or data.test:
        forgotten = all_forgotten(second.registry)
        try:
            splits, profile = load_splits(data, spec, folder, test_only=True, forgotten=forgotten)
        except ColumnError:  # the data may have the columns that the model was trained on
            columns = {key: getattr(data, key) or second.settings.get(f"data.{key}") for key in ("source", "target")}
            splits, profile = load_splits(
                data.model_copy(update=columns), spec, folder, test_only=True, forgotten=forgotten
            )
        return splits.with_columns("test"), profile

    for model in (second, first):
        if model.stored_predictions and model.version:
            return _stored_test_rows(model.stored_predictions, model.version, preprocessor(data.preprocess), folder)
    raise InputError("Neither model has stored test rows. Give some with --data PATH.")


def _stored_test_rows(
    records: list[dict[str, Any]], version: Version, preprocess: TextFunction, folder: Path
) -> tuple[Rows, Profile]:
    """The test rows rebuilt in `folder` from a version's stored predictions, and their profile.

    They are preprocessed, since this version may have been trained without the function that the other one needs.
    """
    preprocessed = (map_cells(preprocess, record) for record in records)
    rows = rows_of_predictions(preprocessed, folder / "test.arrow", not_columns=(*_OWN_FIELDS, *version.metrics))
    origin = FileUse(split="test", name=f"the test rows of {version}", source="source", targets=["targets"])
    return rows, Profile(files=[origin], rows={"test": len(rows)})


def _new_subfolder(parent: Path) -> Path:
    return Path(mkdtemp(dir=parent))
