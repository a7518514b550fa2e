"""A hyperparameter search's space, and the settings that each of its trials tries."""

from typing import Any

from pydantic import BaseModel

from gistline_core.config import DataSettings, Parameters
from gistline_core.config.loading import SHIPPED_CONFIGS, defaults_for, with_settings
from gistline_core.config.search import Range
from gistline_core.config.section import flatten
from gistline_core.errors import InputError
from gistline_core.models.pins import ModelPin, RegisteredModels, pin_model
from gistline_core.scoring.metrics.user_function import code_hash_of
from gistline_core.search.trials import History
from gistline_core.tasks import TASKS

Space = dict[str, Range | list[Any]]

_RANDOM_TRIALS = 4  # Optuna draws at random until it has this many results
_MAX_DRAWS = 100  # after so many draws of settings that were already tried, the space counts as exhausted


class Plan(BaseModel):
    """Everything that a trial depends on except the rows.

    The number of trials is left out, so that a search with more trials continues from the earlier ones.
    """

    parameters: Parameters
    space: Space
    seed: int
    models: dict[str, ModelPin]
    metric_code: list[str | None] = []
    """For each metric that may choose a trial's weights, the hash of its file if it is a user's function."""

    @classmethod
    def of(cls, parameters: Parameters, registry: RegisteredModels) -> "Plan":
        """The plan of the search that these parameters ask for, with each candidate model pinned."""
        space = searched_space(parameters)
        names = space.get("model.name", [])
        candidates = [parameters, *(with_settings(parameters, {"model.name": name}) for name in names)]
        metrics = [parameters.train.metric_for_best_model, *space.get("train.metric_for_best_model", [])]
        return cls(
            parameters=Parameters(
                task=parameters.task,
                data=DataSettings(preprocess=parameters.data.preprocess),
                model=parameters.model,
                train=parameters.train,
                generate=parameters.generate,
            ),
            space=space,
            seed=parameters.search.seed,
            models={candidate.model.name: pin_model(candidate.model, registry) for candidate in candidates},
            metric_code=[code_hash_of(str(metric)) for metric in metrics],
        )

    def propose(self, number: int, history: History) -> dict[str, Any] | None:
        """The searched keys' values for trial `number`, counted from 1. None if no untried settings are found.

        The user's own settings come first, then gistline's defaults if they differ and lie in the space, and then
        Optuna's suggestions.
        """
        user_settings = self._searched_values(self.parameters)
        default_settings = self._searched_values(_default_parameters(self.parameters))
        first_trials = [user_settings]
        if default_settings != user_settings and self._allows(default_settings):
            first_trials.append(default_settings)
        if number <= len(first_trials):
            return first_trials[number - 1]

        tried = [*first_trials, *(trial.settings for trial in history.trials)]
        study = self._study(history, number)
        for draw in range(_MAX_DRAWS):
            settings = self._from_optuna(study.ask(self._distributions()).params)
            if settings not in tried:
                return settings
            # In a small space Optuna repeats itself. A study with no history and another seed draws at random.
            study = self._study(History(), hash((number, draw)) % 2**16)
        return None

    def _searched_values(self, parameters: Parameters) -> dict[str, Any]:
        """The value that these parameters have for each searched key."""
        default_decoding = {"generate": TASKS[parameters.task].decoding.model_dump()}
        values = dict(flatten(default_decoding)) | dict(flatten(parameters.model_dump(mode="json")))
        return {key: values.get(key) for key in self.space}

    def _allows(self, settings: dict[str, Any]) -> bool:
        """Whether each searched key's value in `settings` lies within the search space."""
        return all(_contains(domain, settings[key]) for key, domain in self.space.items())

    def _distributions(self) -> dict[str, Any]:
        """Optuna's distribution for each searched key."""
        return {key: _distribution(domain) for key, domain in self.space.items()}

    def _from_optuna(self, params: dict[str, Any]) -> dict[str, Any]:
        """The settings that Optuna's parameters stand for. A float from a range is rounded to 3 significant digits."""
        settings = {}
        for key, domain in self.space.items():
            if isinstance(domain, list):
                settings[key] = domain[params[key]]
            elif type(params[key]) is float:
                settings[key] = float(f"{params[key]:.3g}")
            else:
                settings[key] = params[key]
        return settings

    def _to_optuna(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings as Optuna's parameters, in which a value from a list is replaced by its index."""
        return {
            key: domain.index(settings[key]) if isinstance(domain, list) else settings[key]
            for key, domain in self.space.items()
        }

    def _study(self, history: History, number: int) -> Any:
        """A new Optuna study, seeded for trial `number`, that holds the earlier trials which lie in the space.

        It is built afresh because each trial may run on any machine. A pruned or failed trial gets the worst score of
        the complete ones, and the study stays empty until a trial is complete.
        """
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=(self.seed << 16 | number) % 2**32)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        scores = {trial.number: history.direction * (trial.score or 0) for trial in history.complete}
        if not scores:
            return study

        for trial in history.trials:
            if not self._allows(trial.settings):
                continue
            params = self._to_optuna(trial.settings)
            value = scores.get(trial.number, min(scores.values()))
            study.add_trial(optuna.trial.create_trial(params=params, distributions=self._distributions(), value=value))
        return study


def searched_space(parameters: Parameters) -> Space:
    """The user's search space, or else the default one.

    Raises `InputError` for a key or a value that no trial could use, so that it is refused before the first trial.
    """
    space = parameters.search.space or _default_space(parameters)
    if isinstance(space.get("model.name"), Range):
        raise InputError("search.space: model.name cannot be a range. Give it a list of models.")

    for key, domain in space.items():
        values = domain if isinstance(domain, list) else [domain.low, domain.high]
        for value in values:
            try:
                with_settings(parameters, {key: value})
            except InputError as error:
                raise InputError(f"search.space: {error}") from None
    return space


def _default_space(parameters: Parameters) -> Space:
    """The space of a search that is given none: the learning rate, label smoothing and dropout.

    Models need very different learning rates, so the range surrounds the run's own rate. That rate may be a poor
    guess, so the range surrounds the default one too.
    """
    space: Space = {}
    if own_rate := parameters.train.learning_rate:  # without one, Adafactor chooses its own rates
        rates = (own_rate, _default_parameters(parameters).train.learning_rate or own_rate)
        space["train.learning_rate"] = Range(low=min(rates) / 5, high=max(rates) * 6, log=True)
    return space | {"train.label_smoothing_factor": [0.0, 0.1], "model.dropout": [0.0, None, 0.2]}


def _default_parameters(parameters: Parameters) -> Parameters:
    """gistline's default parameters for this task and model. With LoRA, they are those of the recipe `lora`."""
    recipes = [SHIPPED_CONFIGS / "lora.yaml"] if parameters.train.lora.r else []
    return defaults_for(parameters, recipes).parameters


def _contains(domain: Range | list[Any], value: Any) -> bool:
    """Whether the value is in the list, or within the range with its ends included."""
    if isinstance(domain, list):
        return value in domain
    return value is not None and domain.low <= value <= domain.high


def _distribution(domain: Range | list[Any]) -> Any:
    """Optuna's distribution over a range, or over a list's indices, since the list's values may be of any type."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(domain, list):
        return CategoricalDistribution(range(len(domain)))
    if isinstance(domain.low, int) and isinstance(domain.high, int):
        return IntDistribution(domain.low, domain.high, domain.log)
    return FloatDistribution(domain.low, domain.high, domain.log)
