"""Fits a run into its time budget, by choosing between two models and by the length of the training."""

import math
from bisect import bisect_right
from typing import NamedTuple

from pydantic import BaseModel

from gistline_core.config import Parameters
from gistline_core.config.loading import with_settings
from gistline_core.data.rows import Splits
from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.inference.families.family import Family
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import RegisteredModels, pin_model
from gistline_core.training.costs import Costs, count_weights, estimate_costs
from gistline_core.training.job import effective_batch
from gistline_core.training.speed import Machine

_LEAST_MINUTES = 10
_ROWS_IN_THE_LEAST_MINUTES = 250
_FEWEST_EXAMPLES = 100  # with fewer, a model hardly learns the form of the targets
_MOST_EPOCHS = 3
_PLANNED_SHARE = 0.9  # of the budget, since a machine's speed varies
_WEIGHTS_WORTH_INT8 = 200e6


class TimePlan(BaseModel):
    """How a run spends its time budget with one model."""

    model: str
    machine: str
    budget_minutes: float
    minutes: float
    """The estimate for the whole run."""
    rows: int
    """The training rows."""
    epochs: float
    fits_memory: bool = True
    passed_over: str | None = None
    """Why a larger model was not taken, as a sentence."""

    @property
    def fits(self) -> bool:
        """Whether the run fits the budget and the machine's memory."""
        return self.minutes <= self.budget_minutes and self.fits_memory

    @property
    def text(self) -> str:
        """The plan in words."""
        if self.epochs < 1:
            training = f"{round(self.epochs * self.rows):,} of the {self.rows:,} training rows"
        else:
            training = f"{self.rows:,} rows, for {self.epochs:.3g} epoch{'' if self.epochs == 1 else 's'}"
        budget = "within" if self.minutes <= self.budget_minutes else "which is over"
        return (
            f"{self.model} learns {training}. On {self.machine} the run should take about {math.ceil(self.minutes):,} "
            f"min, {budget} the budget of {self.budget_minutes:,g} (--minutes). {self.passed_over or ''}"
        ).strip()


class _Option(NamedTuple):
    """A model that a run could train, with the parameters for that run and its estimated costs."""

    model: str
    parameters: Parameters
    costs: Costs


def default_minutes(splits: Splits) -> int:
    """The budget that `auto` means: ten minutes up to 250 rows, and eight times as long for sixteen times as many."""
    rows = sum(len(splits[split]) for split in ("train", "validation", "test"))
    return round(_LEAST_MINUTES * math.pow(max(1, rows / _ROWS_IN_THE_LEAST_MINUTES), 3 / 4))


def fit_to_budget(
    parameters: Parameters, splits: Splits, machine: Machine, registry: RegisteredModels
) -> tuple[Parameters, TimePlan]:
    """The parameters with the model and the epochs that fit `minutes`, and the plan that says so.

    `model.smaller` takes the model's place if that does not fit or cannot be fetched. A larger model that learns a few
    hundred rows is truer than a smaller one that learns them all, so the training is cut before the model is.
    """
    chosen, passed_over = _choose_model(parameters, splits, machine, registry)
    # A share of an epoch would miss some of the corrections.
    planned, plan = _plan_for(chosen, splits, machine, whole_epoch=bool(parameters.data.corrections))
    # A version stores these parameters, and a later run that starts from them must keep the chosen model.
    return with_settings(planned, {"model.smaller": None}), plan.model_copy(update={"passed_over": passed_over})


def _choose_model(
    parameters: Parameters, splits: Splits, machine: Machine, registry: RegisteredModels
) -> tuple[_Option, str | None]:
    """The model to train, and if that is the smaller one, a sentence that says why."""
    name, smaller = parameters.model.name, parameters.model.smaller
    if not smaller:
        return _option_for(parameters, splits, machine, registry), None

    try:
        larger = _option_for(parameters, splits, machine, registry)
    except InputError as error:
        log.warning(str(error).splitlines()[0])
        reason = f"{name} could not be fetched."
    else:
        _, plan = _plan_for(larger, splits, machine)
        if plan.fits:
            return larger, None
        lack = f"--minutes {math.ceil(plan.minutes)}" if plan.fits_memory else "more memory"
        reason = f"{name} is truer, and needs {lack}."
    return _option_for(with_settings(parameters, {"model.name": smaller}), splits, machine, registry), reason


def _option_for(parameters: Parameters, splits: Splits, machine: Machine, registry: RegisteredModels) -> _Option:
    """The option of training the model that the parameters name. All of the model but its weights is fetched."""
    pin = pin_model(parameters.model, registry)
    folder = pin.fetch(registry, weights=False)
    family, stored = family_of(folder), stored_manifest(folder)
    if not stored and _gains_from_int8(family, parameters, machine):
        parameters = parameters.with_decoding({"quantization": "int8"})
    decoding = stored.with_decoding(**parameters.fixed_decoding).decoding if stored else parameters.generate
    return _Option(pin.name, parameters, estimate_costs(family, parameters, decoding, splits, machine))


def _plan_for(
    option: _Option, splits: Splits, machine: Machine, whole_epoch: bool = False
) -> tuple[Parameters, TimePlan]:
    """The option's parameters with the epochs that fit, and its plan. The user's epochs or steps are kept."""
    model, parameters, costs = option
    budget = default_minutes(splits) if parameters.minutes == "auto" else parameters.minutes
    assert budget, "only a run with a budget is planned"
    train = parameters.train
    if train.max_steps:
        epochs = train.max_steps * effective_batch(train, train.processes or 1) / costs.examples
    elif train.num_train_epochs:
        epochs = train.num_train_epochs
    else:
        epochs = _affordable_epochs(parameters, costs, 60 * budget * _PLANNED_SHARE)
        if whole_epoch:
            epochs = max(epochs, 1)
        parameters = _with_epochs(parameters, epochs)

    plan = TimePlan(
        model=model,
        machine=machine.name,
        budget_minutes=budget,
        minutes=_seconds(parameters, costs, epochs) / 60,
        rows=len(splits["train"]),
        epochs=epochs,
        fits_memory=costs.memory <= machine.memory,
    )
    return parameters, plan


def _gains_from_int8(family: Family, parameters: Parameters, machine: Machine) -> bool:
    """Whether the model is a large T5 on a CPU, where int8 is three times as fast, and the user leaves that open."""
    # Minimum Bayes risk decoding does not work with int8.
    may_use_mbr = parameters.generate.mbr_samples or "generate.mbr_samples" in parameters.search.space
    is_open = "quantization" not in parameters.fixed_decoding and not may_use_mbr
    return is_open and family.has_t5_layers and not machine.has_cuda and count_weights(family) >= _WEIGHTS_WORTH_INT8


def _seconds(parameters: Parameters, costs: Costs, epochs: float) -> float:
    """The time of a whole run with these epochs and its validations."""
    train = parameters.train
    examples = epochs * costs.examples
    if train.eval_steps:
        validations = math.ceil(examples / effective_batch(train, train.processes or 1) / train.eval_steps)
    else:
        validations = 0 if train.eval_strategy == "no" else math.ceil(epochs)
    return costs.other_seconds + examples * costs.seconds_per_example + validations * costs.seconds_per_validation


def _affordable_epochs(parameters: Parameters, costs: Costs, seconds: float) -> float:
    """The most epochs that fit: a whole number, or else a share of one that is never under `_FEWEST_EXAMPLES`."""
    for epochs in range(_MOST_EPOCHS, 1, -1):
        if _seconds(parameters, costs, epochs) <= seconds:
            return epochs

    one_epoch = _with_epochs(parameters, 1)
    examples = bisect_right(
        range(1, costs.examples + 1), seconds, key=lambda count: _seconds(one_epoch, costs, count / costs.examples)
    )
    return min(1, max(examples, _FEWEST_EXAMPLES) / costs.examples)


def _with_epochs(parameters: Parameters, epochs: float) -> Parameters:
    """The parameters with these epochs.

    A single validation is left out, since it has nothing to choose from. A search's trials may need it.
    """
    settings: dict[str, object] = {"train.num_train_epochs": epochs}
    if epochs <= 1 and parameters.train.eval_strategy == "epoch" and not parameters.search.most_trials:
        settings |= {
            "train.eval_strategy": "no",
            "train.load_best_model_at_end": None,
            "train.early_stopping_patience": None,
        }
    return with_settings(parameters, settings)
