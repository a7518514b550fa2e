"""What the user asked for, and the configuration that follows from it. None of this needs a heavy library."""

from typing import Any

from pydantic import BaseModel, Field, field_validator

from gistline.launch.parents import with_parents_settings
from gistline.launch.stack import find_registry
from gistline_core.addresses import with_secrets_in_variables
from gistline_core.config import Parameters, RunConfig, config_for
from gistline_core.config.loading import nested
from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.predictor import Predictor
from gistline_core.inference.preprocessing import require_function
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import ModelPin, pin_model
from gistline_core.registry.client import Registry
from gistline_core.registry.guarding import apply_guard_settings, check_max_error
from gistline_core.search.plan import searched_space
from gistline_core.tasks import TASKS
from gistline_core.tasks.model_setup import set_up

USES_A_MODEL = ("evaluate", "predict", "monitor")
PIPELINES = (*TASKS, *USES_A_MODEL)
_FIXED_IN_TRAINING = ("prefix", "max_source_length", "max_target_length")


class Request(BaseModel):
    """A pipeline and the settings that the user gave it, with nothing that was derived from them.

    A schedule stores one, and resolves it again at each firing.
    """

    pipeline: str
    settings: dict[str, Any] = {}
    """The nested settings, as `read_settings` returns them."""
    stack: str | None = Field(default=None, exclude=True)
    """The ZenML stack, or None for the active one. It is not stored, since a schedule belongs to its stack."""

    @field_validator("settings")
    @classmethod
    def _without_typed_secrets(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings with variables in place of their addresses' secrets, since ZenML stores a run's parameters."""
        if "parameters" not in settings:
            return settings
        return settings | {"parameters": with_secrets_in_variables(settings["parameters"])}

    def resolve(self) -> RunConfig:
        """The run's whole configuration, with the current defaults. Raises InputError if the request cannot be run."""
        if self.pipeline not in PIPELINES:
            raise InputError(f"There is no pipeline {self.pipeline}. There are: {', '.join(PIPELINES)}.")

        task = self.pipeline
        stored = None
        if self.pipeline in USES_A_MODEL:
            given = config_for(None, self.settings).parameters
            self._check_required(given)
            pin, task, stored = _identify_model(given, find_registry(self.stack))
            require_function(pin.name, stored.preprocess if stored else None, given.data.preprocess)

        settings = with_parents_settings(self.settings, self.stack) if self.pipeline in TASKS else self.settings
        config = config_for(task, settings)
        if config.parameters.task != task:
            raise InputError(f"These settings are for the task {config.parameters.task}, and this run is {task}.")
        parameters = TASKS[task].prepare(config.with_processes())

        if self.pipeline in TASKS:
            check_max_error(parameters)
            if parameters.gate.review_votes and task != "summarize":
                raise InputError("Only summaries can be reviewed. Leave out gate.review_votes.")
        if parameters.search.most_trials:
            if self.pipeline in USES_A_MODEL or not parameters.train.trains:
                raise InputError("--search is for a run that trains.")
            searched_space(parameters)  # refuses a space that cannot be searched
        if parameters.minutes and not TASKS[task].writes_text:
            raise InputError("--minutes is for summarize and translate. Set train.num_train_epochs or train.max_steps.")
        if parameters.shards > 1 and self.pipeline != "predict":
            raise InputError("shards is for the predict pipeline. To train on several machines, set train.nodes.")

        if self.pipeline == "evaluate" and stored:
            data = parameters.data.reading(stored.inputs, stored.llm_prompt)
            parameters = parameters.model_copy(update={"data": data})
        return config.model_copy(update={"parameters": parameters})

    def _check_required(self, given: Parameters) -> None:
        """Raises InputError if an evaluate, predict or monitor request lacks a model, data or output that it needs."""
        if "name" not in given.model.model_fields_set:
            raise InputError(f"The {self.pipeline} pipeline needs a model: --model NAME, NAME@N, a folder or a hub id.")
        if self.pipeline == "predict" and not (given.data.path and given.output):
            raise InputError("The predict pipeline needs --data PATH and --output FILE.")
        if self.pipeline == "monitor" and not given.data.path:
            raise InputError("The monitor pipeline needs --data PATH: a server's record folder, or a table of texts.")


def open_model(
    reference: str, settings: dict[str, Any], stack: str | None = None, device: Device | None = None
) -> tuple[ModelPin, Predictor]:
    """The pin of a model and its loaded predictor, for use in this process, without ZenML's start-up."""
    from gistline_core.models.loading import load_predictor

    registry = find_registry(stack)
    pin = ready_pin(reference, settings, registry, device)
    return pin, load_predictor(pin.fetch(registry), pin.manifest, device)


def ready_pin(reference: str, settings: dict[str, Any], registry: Registry, device: Device | None = None) -> ModelPin:
    """The pin of a model, with a manifest in which the user's settings override the model's own.

    Under `guard.max_error`, the threshold is chosen here, for the device on which the model will run.
    """
    settings = nested({"model.name": reference}, settings)
    pin, task, _ = _identify_model(config_for(None, settings).parameters, registry)
    parameters = config_for(task, settings).parameters
    return apply_guard_settings(set_up(pin, registry, parameters), registry, parameters, device)


def _identify_model(given: Parameters, registry: Registry) -> tuple[ModelPin, str, Manifest | None]:
    """The pin of `model.name`, the model's task, and its stored manifest.

    For a model that gistline did not train, the manifest is None and the task is the `task` setting. For a trained
    model, a warning is logged about each setting that training has fixed.
    """
    pin = pin_model(given.model, registry)
    stored = stored_manifest(pin.fetch(registry, weights=False))
    task = stored.task if stored else given.task
    if task not in TASKS:
        raise InputError(f"task: there is no task {task}. There are: {', '.join(TASKS)}.")

    for key in _FIXED_IN_TRAINING:
        if stored and getattr(given.model, key) not in (None, getattr(stored, key)):
            log.warning(
                f"model.{key} has no effect on a trained model. To change its outputs, use the `generate` settings."
            )
    return pin, task, stored
