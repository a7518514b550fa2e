"""A whole run's configuration, in the shape of ZenML's run-config YAML."""

import re

from pydantic import Field, field_validator

from gistline_core.config.data import DataSettings
from gistline_core.config.model import ModelSettings, T5Model
from gistline_core.config.scores import GateSettings, ReportSettings, ScoreSettings
from gistline_core.config.search import SearchSettings
from gistline_core.config.section import Section
from gistline_core.config.steps import Resources, Steps, ZenMLSettings
from gistline_core.config.train import TrainSettings, check_processes
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Decoding

NAME_PATTERN = r"\w[\w.-]{0,99}"


class Parameters(Section):
    task: str = "summarize"
    name: str | None = None
    promote: bool = True
    output: str | None = None
    shards: int = Field(default=1, ge=1, le=256)
    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    generate: Decoding = Decoding()
    search: SearchSettings = SearchSettings()
    score: ScoreSettings = ScoreSettings()
    gate: GateSettings = GateSettings()
    report: ReportSettings = ReportSettings()

    @field_validator("name")
    @classmethod
    def _usable_as_a_model(cls, name: str | None) -> str | None:
        if name in list(T5Model):
            raise ValueError("small, base and large name the T5 sizes; choose another name")
        if name is not None and not re.fullmatch(NAME_PATTERN, name):
            raise ValueError("use at most 100 letters, digits, dots, dashes and underscores")
        return name

    @property
    def registered_name(self) -> str:
        return self.name or self.task

    @property
    def test_scores(self) -> ScoreSettings:
        """The scores asked for, and those that the gate needs."""
        return self.score.including(self.gate.metric, *self.gate.floors)


class RunConfig(Section):
    parameters: Parameters = Parameters()
    steps: Steps = Steps()
    settings: ZenMLSettings = ZenMLSettings()
    enable_cache: bool = True
    tags: list[str] = Field(default_factory=list)
    schedule: str | None = None
    """A cron expression. With one, the run is scheduled instead of started."""

    @field_validator("schedule", mode="before")
    @classmethod
    def _also_as_zenml_writes_it(cls, schedule: object) -> object:
        if isinstance(schedule, dict) and set(schedule) != {"cron_expression"}:
            raise ValueError('give a cron expression, such as "0 3 * * *", alone or as cron_expression')
        return schedule["cron_expression"] if isinstance(schedule, dict) else schedule

    def resources(self, step: str) -> Resources:
        """The step's own, over those given for the whole pipeline."""
        own: Resources = getattr(self.steps, step).settings.resources
        return self.settings.resources.model_copy(update=own.model_dump(exclude_none=True))

    def with_processes(self) -> Parameters:
        """The parameters with a training process for each GPU, unless `train.processes` says how many."""
        train, gpus = self.parameters.train, self.resources("train_model").gpu_count
        processes = train.processes or gpus or 1
        check_processes(processes, gpus or processes)
        if train.sharding == "fsdp" and processes * train.nodes == 1:
            raise InputError("train.sharding=fsdp needs several processes. Raise gpu_count or train.nodes.")
        if train.nodes > 1 and self.parameters.search.most_trials:
            raise InputError("A search has one host for each trial. Use search.parallel in place of train.nodes.")
        return self.parameters.model_copy(update={"train": train.model_copy(update={"processes": processes})})
