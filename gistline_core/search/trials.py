"""A search's trials so far, and which of their settings mattered."""

import warnings
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any, Literal, Self

from pydantic import BaseModel


class Trial(BaseModel):
    number: int
    settings: dict[str, Any]
    score: float | None = None
    """On the validation rows. For one that was pruned, its best until then."""
    state: Literal["complete", "pruned", "failed"] = "complete"
    cause: str | None = None
    seconds: float = 0.0


class TrialRecord(Trial):
    curve: list[float] = []
    workdir: Path | None = None
    """Where its weights wait, while it is the best, to be taken up by `train_model`."""


class History(BaseModel):
    direction: int = 1
    trials: list[TrialRecord] = []

    @classmethod
    def merged(cls, histories: Iterable[Self], direction: int) -> Self:
        """Trials that ran side by side each know only those before them."""
        trials = {trial.number: trial for history in histories for trial in history.trials}
        return cls(direction=direction, trials=[trials[number] for number in sorted(trials)])

    @property
    def complete(self) -> list[TrialRecord]:
        return [trial for trial in self.trials if trial.state == "complete"]

    @property
    def best(self) -> TrialRecord | None:
        """Of equals the first, so the user's own settings are left only for better ones."""
        return max(self.complete, key=lambda trial: self.direction * (trial.score or 0), default=None)

    def has_taken(self, minutes: float | None) -> bool:
        """Never before a trial has finished, since a search needs a winner."""
        return bool(minutes and self.best and sum(trial.seconds for trial in self.trials) >= 60 * minutes)

    @property
    def beaten_workdirs(self) -> set[Path]:
        kept = self.best.workdir if self.best else None
        return {trial.workdir for trial in self.trials if trial.workdir and trial.workdir != kept}

    def bars(self, direction: int) -> list[float]:
        """For each validation, the median of the finished trials' best until then: Optuna's median rule."""
        curves = [list(accumulate((direction * value for value in one.curve), max)) for one in self.complete]
        return [median(values) for values in zip(*curves, strict=False)] if len(curves) > 1 else []


class Search(BaseModel):
    trials: list[Trial]
    best: dict[str, Any]
    """The winner's settings."""
    importance: dict[str, float] = {}
    config: str | None = None


_FEWEST_TRIALS = 4


def importance(history: History) -> dict[str, float]:
    """Each key's share of the differences between the trials' scores, by fANOVA."""
    import optuna

    trials = [trial for trial in history.trials if trial.score is not None]
    if len(trials) < _FEWEST_TRIALS or len(trials[0].settings) < 2 or len({trial.score for trial in trials}) < 2:
        return {}
    # Places among the values tried, since fANOVA weighs a range linearly, and would overlook a tiny learning rate.
    tried = {key: _in_order([trial.settings[key] for trial in trials]) for key in trials[0].settings}
    places = {key: optuna.distributions.IntDistribution(0, len(values) - 1) for key, values in tried.items()}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study()
    for trial in trials:
        params = {key: values.index(trial.settings[key]) for key, values in tried.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=dict(places), value=trial.score))
    with warnings.catch_warnings(action="ignore"):
        shares = optuna.importance.get_param_importances(
            study, evaluator=optuna.importance.FanovaImportanceEvaluator(seed=0)
        )
    return {key: round(float(share), 2) for key, share in shares.items()}


def _in_order(values: list[Any]) -> list[Any]:
    different = [value for at, value in enumerate(values) if value not in values[:at]]
    return sorted(different, key=lambda value: value if isinstance(value, int | float) else 0)
