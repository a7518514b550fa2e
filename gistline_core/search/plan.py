"""What a search may try, and what Optuna would try next."""

from typing import Any

from pydantic import BaseModel

from gistline_core.config import DataSettings, Parameters, load_config
from gistline_core.config.loading import with_settings
from gistline_core.config.section import flatten
from gistline_core.config.settings import Range
from gistline_core.errors import InputError
from gistline_core.models.pins import ModelPin, RegisteredModels, pin_model
from gistline_core.scoring.metrics.user_function import code_hash_of
from gistline_core.search.trials import History
from gistline_core.tasks import TASKS

Space = dict[str, Range | list[Any]]
_DEFAULT_SPACE: Space = {
    "train.learning_rate": Range(low=1e-4, high=3e-3, log=True),
    "train.label_smoothing_factor": [0.0, 0.1],
    "model.dropout": [0.0, None, 0.2],
}
_RANDOM_TRIALS = 4


class Plan(BaseModel):
    """All that a trial depends on but the rows. It lacks the number of trials, so that more go on from the earlier."""

    parameters: Parameters
    space: Space
    seed: int
    models: dict[str, ModelPin]
    metric_code: list[str | None] = []
    """For each metric that may choose a trial's weights, the hash of its file if it is a user's function."""

    @classmethod
    def of(cls, parameters: Parameters, registry: RegisteredModels) -> "Plan":
        search, space = parameters.search, searched_space(parameters)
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
            seed=search.seed,
            models={one.model.name: pin_model(one.model, registry) for one in candidates},
            metric_code=[code_hash_of(str(metric)) for metric in metrics],
        )

    def propose(self, number: int, history: History) -> dict[str, Any] | None:
        """First the user's own settings, then gistline's defaults, then Optuna's. None once all have been tried."""
        own = self._searched(self.parameters)
        openings = [own]
        if (defaults := self._searched(load_config(self.parameters.task).parameters)) != own and self._allows(defaults):
            openings.append(defaults)
        if number <= len(openings):
            return openings[number - 1]
        study, tried = self._study(history, number), [*openings, *(trial.settings for trial in history.trials)]
        for _ in range(100):
            drawn = study.ask(self._distributions()).params
            settings = {
                key: one[drawn[key]] if isinstance(one, list) else drawn[key] for key, one in self.space.items()
            }
            settings = {
                key: float(f"{one:.3g}") if type(one) is float and isinstance(self.space[key], Range) else one
                for key, one in settings.items()
            }
            if settings not in tried:
                return settings
            study = self._study(History(), hash((number, _)) % 2**16)  # a small space: draw at random
        return None

    def _searched(self, parameters: Parameters) -> dict[str, Any]:
        """The value that these parameters have for each searched key."""
        default_decoding = {"generate": TASKS[parameters.task].decoding.model_dump()}
        values = dict(flatten(default_decoding)) | dict(flatten(parameters.model_dump(mode="json")))
        return {key: values.get(key) for key in self.space}

    def _allows(self, settings: dict[str, Any]) -> bool:
        return all(
            settings[key] in one
            if isinstance(one, list)
            else settings[key] is not None and one.low <= settings[key] <= one.high
            for key, one in self.space.items()
        )

    def _distributions(self) -> dict[str, Any]:
        """A list's values may be anything, so Optuna chooses among their places."""
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

        def distribution(one: Range | list[Any]) -> Any:
            if isinstance(one, list):
                return CategoricalDistribution(range(len(one)))
            if isinstance(one.low, int) and isinstance(one.high, int):
                return IntDistribution(one.low, one.high, one.log)
            return FloatDistribution(one.low, one.high, one.log)

        return {key: distribution(one) for key, one in self.space.items()}

    def _study(self, history: History, number: int) -> Any:
        """Built afresh for each trial, which may run on any machine. One that did not finish counts as the worst."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=(self.seed << 16 | number) % 2**32)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        scores = {trial.number: history.direction * (trial.score or 0) for trial in history.complete}
        for trial in (one for one in history.trials if scores and self._allows(one.settings)):
            params = {
                key: one.index(trial.settings[key]) if isinstance(one, list) else trial.settings[key]
                for key, one in self.space.items()
            }
            value = scores.get(trial.number, min(scores.values()))
            study.add_trial(optuna.trial.create_trial(params=params, distributions=self._distributions(), value=value))
        return study


def searched_space(parameters: Parameters) -> Space:
    """A key or value that no trial could use is refused before the first."""
    space = parameters.search.space or _DEFAULT_SPACE
    if isinstance(space.get("model.name"), Range):
        raise InputError("search.space: give model.name a list of models.")
    for key, values in space.items():
        for value in values if isinstance(values, list) else (values.low, values.high):
            try:
                with_settings(parameters, {key: value})
            except InputError as error:
                raise InputError(f"search.space: {error}") from None
    return space
