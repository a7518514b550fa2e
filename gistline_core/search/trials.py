"""A search's trials so far, their winner, and which of their settings mattered."""

import warnings
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any, Literal, Self

from pydantic import BaseModel

from gistline_core.scoring.choice import Candidate, StoredCandidate, choose, contenders, from_stored
from gistline_core.scoring.metrics import direction

_OWN_SETTINGS = 1
"""The number of the trial that has the user's own settings."""
_FEWEST_TRIALS_FOR_IMPORTANCE = 4


class Trial(BaseModel):
    """One trial of a search: the settings that it tried, and its outcome."""

    number: int
    settings: dict[str, Any]
    score: float | None = None
    """The score on the validation rows, if there is one. A pruned trial has its best score until it was pruned."""
    state: Literal["complete", "pruned", "failed"] = "complete"
    cause: str | None = None
    seconds: float = 0.0


class TrialRecord(Trial):
    """A trial with what the rest of the search needs: its validation curve, its rows' numbers and its folder."""

    curve: list[float] = []
    workdir: Path | None = None
    """The trial's training folder. It is kept while the trial may well win, so that `train_model` reuses it."""
    statistics: StoredCandidate = {}
    """Each row's numbers. Empty unless the trial is complete and came near the top score of those before it."""


class History(BaseModel):
    """A search's trials so far. `primary` names the metric of their scores."""

    primary: str = ""
    trials: list[TrialRecord] = []

    @classmethod
    def merged(cls, histories: Iterable[Self], primary: str) -> Self:
        """One history with each trial of `histories` once, in order of their numbers.

        Trials that ran side by side each know only the trials before them.
        """
        trials = {trial.number: trial for history in histories for trial in history.trials}
        return cls(primary=primary, trials=[trials[number] for number in sorted(trials)])

    @property
    def direction(self) -> int:
        """1 if a higher score is better, and -1 if a lower one is."""
        return direction(self.primary)

    @property
    def complete(self) -> list[TrialRecord]:
        """The trials that were neither pruned nor failed."""
        return [trial for trial in self.trials if trial.state == "complete"]

    @property
    def candidates(self) -> list[TrialRecord]:
        """The trials that can win, in order of preference: the user's own settings, and then the others by score."""
        return sorted(
            (trial for trial in self.complete if trial.statistics),
            key=lambda trial: (trial.number != _OWN_SETTINGS, -self.direction * (trial.score or 0)),
        )

    def is_contender(self, new: Candidate) -> bool:
        """Whether a new trial with these statistics comes near enough to the top score to win."""
        return 0 in contenders([new, *(from_stored(trial.statistics) for trial in self.candidates)], self.primary)

    def winner(self) -> tuple[TrialRecord, str]:
        """The winning trial, and the reason as a clause. There must be a complete trial."""
        candidates = self.candidates
        choice = choose([from_stored(trial.statistics) for trial in candidates], self.primary)
        if choice.objection:
            reason = f"trial {candidates[0].number} {choice.objection}"
        elif candidates[0].number == _OWN_SETTINGS:
            reason = "it has your settings, and no other is clearly better"
        else:
            reason = "it has the top score, and no other is clearly better"
        return candidates[choice.index], reason

    def has_used_up(self, minutes: float | None) -> bool:
        """Whether the trials together have used up a time limit of `minutes`. None means no limit.

        It is False until a trial is complete, since a search needs a winner.
        """
        return bool(minutes and self.complete and sum(trial.seconds for trial in self.trials) >= 60 * minutes)

    def workdirs_except(self, kept: Iterable[TrialRecord]) -> set[Path]:
        """The trials' training folders, without those that a `kept` trial uses. Several trials can share one."""
        return {trial.workdir for trial in self.trials if trial.workdir} - {trial.workdir for trial in kept}

    @property
    def beaten_workdirs(self) -> set[Path]:
        """The training folders that can be deleted while the search goes on.

        Those of the winner so far and of the two most preferred trials stay, since a further trial can turn the choice
        to one of these. Any other that wins after all is trained again.
        """
        kept = self.candidates[:2]
        if kept:
            kept.append(self.winner()[0])
        return self.workdirs_except(kept)

    def pruning_thresholds(self, sign: int) -> list[float]:
        """The pruning threshold for each validation, by Optuna's median rule. Empty until two trials are complete.

        A threshold is the median of the complete trials' best scores up to that validation. Scores are multiplied by
        `sign`, which is the direction of their metric, so that higher is better.
        """
        if len(self.complete) < 2:
            return []
        running_bests = [accumulate((sign * score for score in trial.curve), max) for trial in self.complete]
        return [median(scores) for scores in zip(*running_bests, strict=False)]


class Search(BaseModel):
    """The outcome of a search: its trials, the winner, each key's importance, and its config's location."""

    trials: list[Trial]
    best: dict[str, Any]
    """The winner's settings."""
    reason: str = ""
    """Why it won, as a clause."""
    importance: dict[str, float] = {}
    config: str | None = None


def importance(history: History) -> dict[str, float]:
    """Each searched key's share of the variance in the trials' scores, by fANOVA.

    Empty with fewer than four scored trials, with a single key, or if all scores are equal.
    """
    import optuna

    trials = [trial for trial in history.trials if trial.score is not None]
    scores = {trial.score for trial in trials}
    if len(trials) < _FEWEST_TRIALS_FOR_IMPORTANCE or len(trials[0].settings) < 2 or len(scores) < 2:
        return {}

    # Each value is replaced by its rank among those tried. fANOVA weighs a range linearly, and would otherwise
    # overlook a tiny learning rate.
    tried = {key: _sorted_distinct([trial.settings[key] for trial in trials]) for key in trials[0].settings}
    distributions = {key: optuna.distributions.IntDistribution(0, len(values) - 1) for key, values in tried.items()}

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study()
    for trial in trials:
        params = {key: values.index(trial.settings[key]) for key, values in tried.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=dict(distributions), value=trial.score))

    with warnings.catch_warnings(action="ignore"):
        shares = optuna.importance.get_param_importances(
            study, evaluator=optuna.importance.FanovaImportanceEvaluator(seed=0)
        )
    return {key: round(float(share), 2) for key, share in shares.items()}


def _sorted_distinct(values: list[Any]) -> list[Any]:
    """The distinct values in ascending order. A value that is not a number sorts as 0."""
    distinct = [value for index, value in enumerate(values) if value not in values[:index]]
    return sorted(distinct, key=lambda value: value if isinstance(value, int | float) else 0)
