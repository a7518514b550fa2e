"""Keeps a model of another job from taking a champion's name.

A model of other data beats the champion on its own test rows as a matter of course, so that alone shows nothing.
"""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gistline_core.config import SPLITS, DataSettings, GateSettings, Parameters, ScoreSettings
from gistline_core.data.readers import ReadingLog, find_tables, read_rows
from gistline_core.data.rows import Rows, Splits, rows_of_predictions, with_sources_from
from gistline_core.data.source_hashes import source_key
from gistline_core.inference.device import Device
from gistline_core.messages import log
from gistline_core.models.folder import read_manifest
from gistline_core.models.loading import load_predictor
from gistline_core.models.trained_rows import KEYS_FILE, seen_in_training, trained_keys
from gistline_core.promotion.pair import Pair
from gistline_core.promotion.verdict import Relation, SameJob
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version, is_version_name
from gistline_core.scoring.bootstrap import paired_test
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, Evaluation
from gistline_core.search.selection import validation_sample
from gistline_core.tasks import TASKS

_MIN_SHARED = 0.25  # of the smaller set of rows; a few shared rows of boilerplate make no common job
_MIN_RETESTED = 0.5  # of the champion's test rows
_MOST_ROWS = 500
_TOLERATED_LOSS = 0.1  # of the champion's score; a larger loss refuses even where the rows are too few to prove it


@dataclass(frozen=True)
class Challenge:
    """A candidate's data, held against the champion's."""

    registry: Registry
    champion: Version
    keys: NDArray[np.uint64]
    """The hashes of the sources in the candidate's data, each once."""
    test_rows: Rows
    """The candidate's test rows."""
    scratch: Path
    """A folder for temporary files."""

    @classmethod
    def of_splits(cls, registry: Registry, champion: Version, splits: Splits, scratch: Path) -> Self:
        """The challenge by a model of these splits, which need not be trained yet."""
        keys = np.unique(np.concatenate([splits[split].keys() for split in SPLITS]))
        return cls(registry, champion, keys, splits["test"], scratch)

    @classmethod
    def of_model(
        cls, registry: Registry, champion: Version, model: Path, evaluation: Evaluation, scratch: Path
    ) -> Self:
        """The challenge by a trained model, from its record of its training rows and from its evaluation."""
        test_rows = rows_of_predictions(evaluation.predictions(), scratch / "tested.arrow")
        keys = test_rows.keys() if _inherits_rows(model) else trained_keys(model)
        return cls(registry, champion, np.unique(keys), test_rows, scratch)

    @cached_property
    def relation(self) -> Relation:
        """How the candidate's data stands to the champion's."""
        folder = self.registry.folder(self.champion)
        trained = trained_keys(folder)
        is_sample = _is_sample(self.keys, self.champion.task)
        if is_sample != _is_sample(trained, self.champion.task):
            return "sample_against_user" if is_sample else "user_against_sample"

        if not _inherits_rows(folder):  # an ancestor's rows may be those of another job
            shared = np.isin(self.keys, trained).sum()
            if shared and shared >= _MIN_SHARED * min(len(self.keys), len(trained)):
                return "same_data"
            if seen_in_training(self.test_rows, folder).mean() >= _MIN_SHARED:  # near copies count here
                return "same_data"
        tested = self._champions_rows.keys()
        if len(tested) and np.isin(tested, self.test_rows.keys()).mean() >= _MIN_RETESTED:
            return "same_data"
        return "other_data"

    def warn(self, gate: GateSettings) -> None:
        """Logs what the data alone says about the outcome, so that the user need not wait for the training."""
        if self.relation == "sample_against_user":
            log.warning(
                f"This is the built-in sample, and its model will not replace {self.champion}, which learnt from your "
                "data. Give --data, or another --name."
            )
        elif self.relation == "other_data":
            if len(self._champions_rows) < gate.min_rows:
                outcome = "Too few of the champion's test rows are stored, so this model can only be promoted by hand"
            else:
                outcome = "To replace the champion, this model must also do about as well on the champion's test rows"
            log.warning(
                f"This data has few or no rows in common with that of {self.champion}. {outcome}. "
                "If this model is for another job, give it another --name."
            )

    def check(self, model: Path, gate: GateSettings, seed: int, device: Device) -> SameJob:
        """The `SameJob` check of the model in this folder. For other data, both models run on the champion's rows."""
        if self.relation != "other_data":
            return SameJob(passed=self.relation != "sample_against_user", relation=self.relation)
        untested = SameJob(passed=False, relation=self.relation)
        if len(self._champions_rows) < gate.min_rows:
            return untested

        rows = validation_sample(self._champions_rows, _MOST_ROWS, self.scratch)
        log.info(f"Testing the model and {self.champion} on {len(rows):,} of the champion's test rows")
        # The gate's own metric may say nothing of the job, as speed does not, or may need columns that these rows lack.
        settings = ScoreSettings(metrics=[TASKS[self.champion.task].validation_metrics[-1]], seed=seed)
        folders = (model, self.registry.folder(self.champion))
        pair = Pair(*(self._evaluate(folder, rows, settings, device) for folder in folders))

        ours, theirs = pair.statistics(settings.metrics[0])
        if len(ours.rows) < gate.min_rows or ours.signature != theirs.signature:
            return untested
        test = paired_test(ours, theirs, seed=seed)
        is_clearly_worse = paired_test(theirs, ours, seed=seed).p_value <= gate.level
        is_much_worse = test.gain < -_TOLERATED_LOSS * test.theirs
        return SameJob(passed=not (is_clearly_worse or is_much_worse), relation=self.relation, comparison=test)

    @cached_property
    def _champions_rows(self) -> Rows:
        """The champion's test rows, from the predictions in its MLflow run. There are none if those are gone."""
        stored = self.registry.read_file(self.champion, PREDICTIONS_FILE) or b""
        return rows_of_predictions(map(json.loads, stored.splitlines()), self.scratch / "champion.arrow")

    def _evaluate(self, model: Path, rows: Rows, settings: ScoreSettings, device: Device) -> Evaluation:
        """The evaluation of the model in this folder, which reads its own columns of the rows where they have them."""
        folder = Path(mkdtemp(dir=self.scratch))
        predictor = load_predictor(model, read_manifest(model).with_guard(None), device)
        if predictor.manifest.inputs:
            rows = with_sources_from(rows, predictor.manifest.inputs, folder)
        predictions = TASKS[self.champion.task].predict(predictor, rows, settings.seed, "Testing")
        return Evaluation.write(folder, predictions, settings)


def warn_of_another_job(registry: Registry, parameters: Parameters, splits: Splits, scratch: Path) -> None:
    """Logs what the data alone says about a run's chance against the champion, if there is an intact one."""
    champion = registry.champion(parameters.registered_name)
    if champion and champion.task == parameters.task and not registry.damage(champion):
        Challenge.of_splits(registry, champion, splits, scratch).warn(parameters.gate)


def _inherits_rows(model: Path) -> bool:
    """Whether the model in this folder was trained from another of gistline's, whose rows its record then includes."""
    base = read_manifest(model).base_model
    return is_version_name(base) or (Path(base) / KEYS_FILE).is_file()


def _is_sample(keys: NDArray[np.uint64], task: str) -> bool:
    """Whether these are the hashes of some sources of the task's built-in sample, and of nothing else."""
    return bool(len(keys) and np.isin(keys, _sample_keys(task)).all())


@cache
def _sample_keys(task: str) -> NDArray[np.uint64]:
    """The hashes of all sources in the task's built-in sample."""
    settings = DataSettings()
    spec = TASKS[task].columns
    keys = [
        source_key(row.source)
        for split, tables in find_tables(settings, spec, warnings=[]).items()
        for table in tables
        for row in read_rows(table, split, settings, spec, ReadingLog())
    ]
    return np.array(keys, np.uint64)
