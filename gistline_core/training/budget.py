"""Fits a run into its time budget, by choosing between two models and by the length of the training."""

import math

from pydantic import BaseModel

from gistline_core.config import Parameters
from gistline_core.config.loading import with_settings
from gistline_core.data.rows import Splits
from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.inference.families.family import Family
from gistline_core.messages import log
from gistline_core.models.pins import RegisteredModels, pin_model
from gistline_core.training.costs import Costs, count_weights, estimate_costs
from gistline_core.training.job import effective_batch
from gistline_core.training.speed import Machine

_LEAST_MINUTES = 10
_ROWS_IN_THE_LEAST_MINUTES = 250
_FEWEST_EXAMPLES = 100  # with fewer, a model hardly learns the form of the targets
_MOST_EPOCHS = 3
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
    has_memory: bool = True
    passed_over: str | None = None
    """Why a larger model was not taken, as a sentence."""

    @property
    def fits(self) -> bool:
        """Whether the run fits the budget and the machine's memory."""
        return self.minutes <= self.budget_minutes and self.has_memory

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


def default_minutes(splits: Splits) -> int:
    """The budget that `auto` means: ten minutes up to 250 rows, and four times as long for eight times as many."""
    rows = sum(len(splits[split]) for split in ("train", "validation", "test"))
    return round(_LEAST_MINUTES * max(1, rows / _ROWS_IN_THE_LEAST_MINUTES) ** (2 / 3))


def fit_to_budget(
    parameters: Parameters, splits: Splits, machine: Machine, registry: RegisteredModels
) -> tuple[Parameters, TimePlan]:
    """The parameters with the model and the epochs that fit `minutes`, and the plan that says so.

    `model.smaller` takes the model's place if that does not fit or cannot be fetched. A larger model that learns a few
    hundred rows is truer than a smaller one that learns them all, so the training is cut before the model is.
    """
    name, smaller = parameters.model.name, parameters.model.smaller
    try:
        planned, plan = _plan_for(parameters, splits, machine, registry)
    except InputError as error:
        if not smaller:
            raise
        log.warning(str(error).splitlines()[0])
        reason = f"{name} could not be fetched."
    else:
        if plan.fits or not smaller:
            return planned, plan
        reason = f"{name} is truer, and needs "
        reason += f"--minutes {math.ceil(plan.minutes)}." if plan.has_memory else "more memory."

    planned, plan = _plan_for(with_settings(parameters, {"model.name": smaller}), splits, machine, registry)
    return planned, plan.model_copy(update={"passed_over": reason})


def _plan_for(
    parameters: Parameters, splits: Splits, machine: Machine, registry: RegisteredModels
) -> tuple[Parameters, TimePlan]:
    """The parameters and the plan for the model that the parameters name. The user's epochs or steps are kept."""
    pin = pin_model(parameters.model, registry)
    family = family_of(pin.fetch(registry, weights=False))
    if pin.origin != "registry" and _gains_from_int8(family, parameters, machine):
        parameters = parameters.with_decoding({"quantization": "int8"})

    costs = estimate_costs(family, parameters, splits, machine)
    budget = default_minutes(splits) if parameters.minutes == "auto" else parameters.minutes
    assert budget, "only a run with a budget is planned"
    train = parameters.train
    if train.max_steps:
        epochs = train.max_steps * effective_batch(train, train.processes or 1) / costs.examples
    elif train.num_train_epochs:
        epochs = train.num_train_epochs
    else:
        epochs = _affordable_epochs(costs, 60 * budget, validates=train.eval_strategy == "epoch")
        parameters = _with_epochs(parameters, epochs)

    validations = math.ceil(epochs) if parameters.train.eval_strategy != "no" else 0
    plan = TimePlan(
        model=pin.name,
        machine=machine.name,
        budget_minutes=budget,
        minutes=costs.seconds(epochs, validations) / 60,
        rows=len(splits["train"]),
        epochs=epochs,
        has_memory=costs.memory <= machine.memory,
    )
    return parameters, plan


def _gains_from_int8(family: Family, parameters: Parameters, machine: Machine) -> bool:
    """Whether the model is a large T5 on a CPU, where int8 is three times as fast, and the user leaves that open."""
    is_open = "quantization" not in parameters.fixed_decoding and not parameters.generate.mbr_samples
    return is_open and family.has_t5_layers and not machine.has_cuda and count_weights(family) >= _WEIGHTS_WORTH_INT8


def _affordable_epochs(costs: Costs, seconds: float, validates: bool) -> float:
    """The most epochs that fit: a whole number, or else a share of one that is never under `_FEWEST_EXAMPLES`."""
    for epochs in range(_MOST_EPOCHS, 1, -1):
        if costs.seconds(epochs, validations=epochs if validates else 0) <= seconds:
            return epochs
    examples = max(_FEWEST_EXAMPLES, math.floor((seconds - costs.other_seconds) / costs.seconds_per_example))
    return min(1, examples / costs.examples)


def _with_epochs(parameters: Parameters, epochs: float) -> Parameters:
    """The parameters with these epochs. A single validation is left out, since it has nothing to choose from."""
    settings: dict[str, object] = {"train.num_train_epochs": epochs}
    if epochs <= 1 and parameters.train.eval_strategy == "epoch":
        settings |= {
            "train.eval_strategy": "no",
            "train.load_best_model_at_end": None,
            "train.early_stopping_patience": None,
        }
    return with_settings(parameters, settings)
