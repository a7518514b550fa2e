from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from gistline_core.config.scores import metric_name
from gistline_core.config.section import Section
from gistline_core.errors import InputError


class LoraSettings(Section):
    r: NonNegativeInt = 0
    alpha: PositiveInt = 32
    dropout: float = Field(default=0.0, ge=0, lt=1)
    target_modules: list[str] | None = None


class TrainSettings(Section):
    """The recipe. Keys that Hugging Face's `TrainingArguments` also has mean the same here."""

    num_train_epochs: NonNegativeFloat | None = 3
    """None: as the number of rows suggests."""
    max_steps: PositiveInt | None = None
    per_device_train_batch_size: PositiveInt = 8
    gradient_accumulation_steps: PositiveInt = 1
    seed: int = Field(default=42, ge=0, lt=2**32)

    optim: Literal["adamw", "adafactor"] = "adamw"
    learning_rate: PositiveFloat | None = 5e-4
    lr_scheduler_type: Literal["linear", "cosine", "polynomial", "constant", "inverse_sqrt"] = "linear"
    warmup_steps: NonNegativeInt = 0
    adafactor_warmup_init: bool = False
    weight_decay: NonNegativeFloat = 0.0
    max_grad_norm: NonNegativeFloat = 1.0
    label_smoothing_factor: float = Field(default=0.0, ge=0, lt=1)
    mlm_probability: float = Field(default=0.15, gt=0, le=1)
    lora: LoraSettings = LoraSettings()

    logging_steps: PositiveInt = 10
    eval_strategy: Literal["no", "epoch", "steps"] = "epoch"
    eval_steps: PositiveInt | None = None
    load_best_model_at_end: bool = False
    metric_for_best_model: str = "loss"
    early_stopping_patience: PositiveInt | None = None

    save_steps: PositiveInt | None = None
    save_minutes: PositiveFloat = 5
    save_total_limit: PositiveInt = 2
    checkpoint_dir: str | None = None
    resume_from_checkpoint: str | None = None

    precision: Literal["auto", "fp32", "bf16"] = "auto"
    gradient_checkpointing: bool = False
    dataloader_num_workers: NonNegativeInt = 0
    processes: PositiveInt | None = None
    nodes: PositiveInt = 1
    rendezvous: str | None = Field(default=None, pattern=r"^[\w.-]+:\d{1,5}$")
    sharding: Literal["none", "fsdp"] = "none"
    fast_path: bool = True
    compile: bool = False
    extra: dict[str, Any] = Field(default_factory=dict)

    @property
    def best_metric(self) -> str:
        return metric_name(self.metric_for_best_model)

    @property
    def trains(self) -> bool:
        """With no epochs, a registered model's weights are only given other decoding settings."""
        return bool(self.max_steps) or self.num_train_epochs != 0

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        relative_steps = self.learning_rate is None
        needs_validation = self.load_best_model_at_end or self.early_stopping_patience
        conflicts = {
            "learning_rate can be null only with optim: adafactor": relative_steps and self.optim == "adamw",
            "with learning_rate: null, Adafactor has its own schedule: leave warmup_steps at 0": (
                relative_steps and self.warmup_steps
            ),
            "sharding: fsdp needs optim: adamw": self.sharding == "fsdp" and self.optim != "adamw",
            "adafactor_warmup_init needs learning_rate: null": self.adafactor_warmup_init and not relative_steps,
            "eval_strategy: steps and eval_steps go together": (
                (self.eval_strategy == "steps") != bool(self.eval_steps)
            ),
            "choosing the best model or stopping early needs validation: set eval_strategy": (
                needs_validation and self.eval_strategy == "no"
            ),
        }
        if found := [message for message, applies in conflicts.items() if applies]:
            raise ValueError("; ".join(found))
        return self


def check_processes(processes: int, gpus: int) -> None:
    if processes > gpus:
        raise InputError(
            f"train.processes is {processes}, with {gpus} GPU{'s' * (gpus > 1)} a host. Each process needs its own.\n"
            "Lower it, or leave it out."
        )
