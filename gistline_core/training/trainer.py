"""Hugging Face's `Trainer`, with a loss that accumulates correctly and checkpoints that survive a kill."""

import math
import shutil
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils import broadcast_object_list
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers.optimization import Adafactor, AdafactorSchedule

from gistline_core.errors import TrainingError
from gistline_core.files import atomic_directory, partial_name
from gistline_core.training.arguments import training_arguments
from gistline_core.training.batches import Examples, Order, collate
from gistline_core.training.callbacks import Cadence, EarlyStopping, Pruning, validations_since_best
from gistline_core.training.checkpoints import Checkpoints
from gistline_core.training.job import Job, count_steps
from gistline_core.training.objective import Objective
from gistline_core.training.transformers_internals import OpenTrainer

_WEIGHTS_FILE = "trainable.safetensors"


class Trainer(OpenTrainer):
    def __init__(
        self,
        job: Job,
        objective: Objective,
        examples: Examples,
        validate: Callable[[], dict[str, float]],
    ) -> None:
        settings = job.settings
        steps_per_epoch, steps = count_steps(settings, len(examples), job.processes)
        arguments = training_arguments(job, steps)
        collator = partial(collate, objective.family)
        super().__init__(arguments, model=objective, train_dataset=examples, data_collator=collator)
        self.job, self.examples, self.validate = job, examples, validate
        self.objective: Objective = objective
        self.checkpoints = Checkpoints(job)
        self.model_accepts_loss_kwargs = True  # has the window's label tokens counted for `compute_loss`
        self.remove_callback(transformers.PrinterCallback)
        self.add_callback(Cadence(settings, steps_per_epoch))
        if settings.early_stopping_patience:
            self.add_callback(EarlyStopping(settings.best_metric, settings.early_stopping_patience))
        if job.prune_below:
            self.add_callback(Pruning(settings.best_metric, job.prune_below))
        if settings.learning_rate is None:
            relative = {"lr": None, "relative_step": True, "scale_parameter": True}
            self.optimizer_cls_and_kwargs = (Adafactor, relative | {"warmup_init": settings.adafactor_warmup_init})

    @property
    def best_step(self) -> int | None:
        steps = validations_since_best(self.state, self.job.settings.best_metric)
        return steps[0] if steps and self.job.settings.load_best_model_at_end else None

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        # The count is of all processes' tokens, while DDP will average their gradients.
        loss: Tensor = model(**inputs) / num_items_in_batch * self.args.world_size
        return loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """Each validation and checkpoint follows a log. A check in each micro-batch would wait for the GPU."""
        if not math.isfinite(loss := logs.get("loss", 0)):
            raise TrainingError(
                f"The loss became {loss} by step {self.state.global_step}, so training stopped.\n"
                "Lower train.learning_rate, or add train.warmup_steps."
            )
        super().log(logs, start_time)

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if self.job.settings.learning_rate is None and self.lr_scheduler is None:
            self.lr_scheduler = AdafactorSchedule(getattr(self.optimizer, "optimizer", self.optimizer))
        return super().create_scheduler(num_training_steps, optimizer)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        scores: dict[str, float] = {}
        if self.is_world_process_zero():
            with torch.random.fork_rng([self.args.device] if self.job.device.kind == "cuda" else []):
                scores = {f"eval_{name}": value for name, value in self.validate().items()}
        (scores,) = broadcast_object_list([scores])
        self.log(dict(scores))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, scores)
        return scores

    def load_weights(self, checkpoint: Path) -> None:
        stored = load_file(checkpoint / _WEIGHTS_FILE)
        for name, weight in self.objective.trainable().items():
            weight.copy_(stored[name])

    def sampler(self) -> Order:
        shared = self.args.per_device_train_batch_size * self.job.processes if self.job.processes > 1 else 1
        by_length = not self.objective.packed
        return Order(self.examples, self.job.effective_batch, by_length, shared, lambda: int(self.state.epoch or 0))

    def save_checkpoint(self) -> None:
        step, first = self.state.global_step, self.is_world_process_zero()
        folder = self.checkpoints.at(step)
        if first:
            shutil.rmtree(folder, ignore_errors=True)
        with atomic_directory(folder) if first else nullcontext(partial_name(folder)) as unfinished:
            self.accelerator.wait_for_everyone()
            self.save_optimizer_and_generators(unfinished)
            self.accelerator.wait_for_everyone()
            if first:
                save_file(self.objective.trainable(), unfinished / _WEIGHTS_FILE)
                self.state.save_to_json(str(unfinished / "trainer_state.json"))
                self.checkpoints.seal(unfinished, step, self.objective.precision)
        if first:
            self.checkpoints.rotate(step, self.best_step)
