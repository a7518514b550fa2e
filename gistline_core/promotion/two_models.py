"""`models compare`: two models on the same rows, with no change to the registry."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from gistline_core.config import Parameters
from gistline_core.config.section import flatten
from gistline_core.data.loading import load_splits
from gistline_core.data.profile import Profile
from gistline_core.data.readers.columns import ColumnError
from gistline_core.data.readers.reading_log import FileUse
from gistline_core.data.rows import WITH_COLUMNS, Rows, columns_of, row_writer, with_sources_from
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Manifest
from gistline_core.models.folder import stored_manifest
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import ModelPin
from gistline_core.models.trained_rows import seen_in_training
from gistline_core.promotion.comparison import Comparison
from gistline_core.promotion.gate import Pair, decide
from gistline_core.promotion.verdict import Rival
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, Evaluation
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.scoring.preparation import check_columns, pin_metrics
from gistline_core.tasks import TASKS

_OWN_FIELDS = ("source", "targets", "prediction", "unsupported_spans")


@dataclass(frozen=True)
class ComparedModel:
    pin: ModelPin
    registry: Registry

    @cached_property
    def folder(self) -> Path:
        return self.pin.fetch(self.registry)

    @cached_property
    def manifest(self) -> Manifest:
        return self.pin.manifest_in(self.folder)

    @cached_property
    def version(self) -> Version | None:
        return self.registry.get(self.pin.name) if self.pin.origin == "registry" else None

    @cached_property
    def settings(self) -> dict[str, Any]:
        stored = self.registry.parameters(self.version) if self.version else {}
        actual = {
            "generate": self.manifest.decoding.model_dump(),
            "base_model": self.manifest.base_model,
            "data_fingerprint": self.manifest.data_fingerprint,
        }
        return dict(flatten(stored | actual))

    @cached_property
    def tested(self) -> list[dict[str, Any]]:
        """The rows that it was scored on when it was registered, with its outputs."""
        stored = self.registry.read_file(self.version, PREDICTIONS_FILE) if self.version else None
        return [json.loads(line) for line in (stored or b"").splitlines()]

    def predictions(self, rows: Rows, parameters: Parameters, folder: Path) -> Predictions:
        task = TASKS[self.manifest.task]
        as_stored = task.ability == "generate" and self.manifest == stored_manifest(self.folder)
        if not as_stored or [row["source"] for row in rows] != [row["source"] for row in self.tested]:
            if self.manifest.inputs and not (parameters.data.source or parameters.data.template):
                rows = with_sources_from(rows, self.manifest.inputs, folder)
            return task.predict(load_predictor(self.folder, self.manifest), rows, parameters.score.seed, self.pin.name)
        predictions = [
            Prediction(
                source=row["source"],
                references=row["targets"],
                columns=columns_of(row),
                text=old["prediction"],
                seen=seen,
                counts={"tokens": old["gen_len"], "reached_limit": old["at_limit"] / 100},
            )
            for row, old, seen in zip(rows, self.tested, seen_in_training(rows, self.folder).tolist(), strict=True)
        ]
        return Predictions(rows=predictions, method={"outputs": "the outputs stored with it"})


def compare(
    first: ComparedModel, second: ComparedModel, parameters: Parameters, folder: Path
) -> tuple[Comparison, Profile]:
    """The comparison of the second model with the first, made as the gate would, and the profile of the rows used."""
    if first.manifest.task != second.manifest.task:
        raise InputError(
            f"{first.pin.name} is a {first.manifest.task} model, and {second.pin.name} a {second.manifest.task} model."
        )
    rows, profile = _test_rows(first, second, parameters, folder)
    check_columns(rows, parameters.score.slices)
    scoring = pin_metrics(parameters.test_scores, [parameters.gate.metric], parameters.model.local_files_only)
    theirs, ours = (
        Evaluation.write(
            Path(mkdtemp(dir=folder)), side.predictions(rows, parameters, Path(mkdtemp(dir=folder))), scoring
        )
        for side in (first, second)
    )
    rival = Rival(kind="model", name=first.pin.name)
    verdict = decide(Pair(ours, theirs), rival, parameters.gate, seed=scoring.seed, slices=parameters.score.slices)
    return Comparison.gather(Path(mkdtemp(dir=folder)), ours, verdict, champion=theirs), profile


def differences(first: ComparedModel, second: ComparedModel) -> dict[str, list[Any]]:
    """Each setting in which the two models differ, with the first one's value and the second one's."""
    return {
        key: [first.settings.get(key), second.settings.get(key)]
        for key in first.settings | second.settings
        if first.settings.get(key) != second.settings.get(key)
    }


def _test_rows(
    first: ComparedModel, second: ComparedModel, parameters: Parameters, folder: Path
) -> tuple[Rows, Profile]:
    """The given data's; or else those that the second was tested on, or the first."""
    data, spec = parameters.data.reading(second.manifest.inputs), TASKS[parameters.task].columns
    if data.path or data.test:
        try:
            splits, profile = load_splits(data, spec, folder, test_only=True)
        except ColumnError:  # it may have the columns that the model was trained on
            trained = {key: getattr(data, key) or second.settings.get(f"data.{key}") for key in ("source", "target")}
            splits, profile = load_splits(data.model_copy(update=trained), spec, folder, test_only=True)
        return splits.with_columns("test"), profile
    side = next((one for one in (second, first) if one.tested and one.version), None)
    if not side or not side.version:
        raise InputError("Neither model has stored test rows. Give some with --data PATH.")
    with row_writer(rows := Rows(folder / "test.arrow"), WITH_COLUMNS) as write:
        for record in side.tested:
            others = {name: cell for name, cell in record.items() if name not in (*_OWN_FIELDS, *side.version.metrics)}
            write(record | {"key": source_key(record["source"]), "columns": json.dumps(others)})
    used = FileUse(split="test", name=f"the test rows of {side.version}", source="source", targets=["targets"])
    return rows, Profile(files=[used], rows={"test": len(rows)})
