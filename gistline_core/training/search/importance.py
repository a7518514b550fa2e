"""Which settings mattered in a search."""

import warnings
from typing import Any

from gistline_core.training.search.trials import History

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
