"""Hugging Face's `Trainer`, with a loss that accumulates correctly and checkpoints that survive a kill."""

import math
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from accelerate.utils import broadcast_object_list, gather_object
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers.optimization import Adafactor, AdafactorSchedule

from gistline_core.errors import TrainingError, with_outline
from gistline_core.files import atomic_directory
from gistline_core.training.arguments import training_arguments
from gistline_core.training.batches import Examples, WindowSampler, collate_examples
from gistline_core.training.callbacks import EarlyStopping, IntervalCallback, Pruning, validated_steps
from gistline_core.training.checkpoints.kept import KEPT_FILE, STATE_FILE, Validation, better_of, kept_in
from gistline_core.training.checkpoints.local import Checkpoints
from gistline_core.training.job import Job, count_steps
from gistline_core.training.objective import Objective
from gistline_core.training.sharding import gather_state, shard, shard_like
from gistline_core.training.transformers_internals import OpenTrainer

WEIGHTS_FILE = "trainable.safetensors"
_OPTIMIZER_FILE, _SCHEDULER_FILE = "optimizer.pt", "scheduler.pt"


class Trainer(OpenTrainer):
    """The trainer of one job. `validate` validates the current weights, given their step."""

    def __init__(
        self,
        job: Job,
        objective: Objective,
        examples: Examples,
        validate: Callable[[int], Validation | None],
    ) -> None:
        settings = job.settings
        steps_per_epoch, steps = count_steps(settings, len(examples), job.processes)
        arguments = training_arguments(job, steps)

        if settings.sharding == "fsdp":
            shard(objective, arguments.device.type)
        collator = partial(collate_examples, objective.family)
        super().__init__(arguments, model=objective, train_dataset=examples, data_collator=collator)
        if settings.sharding == "fsdp":
            self.leave_unwrapped()

        self.job = job
        self.examples = examples
        self.validate = validate
        self.objective: Objective = objective
        self.checkpoints = Checkpoints(job)
        self.kept: Validation | None = None
        self.intervals = IntervalCallback(settings, steps_per_epoch, self.evaluate)
        # This makes transformers count the accumulation window's label tokens for `compute_loss`.
        self.model_accepts_loss_kwargs = True

        self.remove_callback(transformers.PrinterCallback)
        self.add_callback(self.intervals)
        if settings.early_stopping_patience:
            self.add_callback(
                EarlyStopping(settings.early_stopping_patience, lambda: self.kept.step if self.kept else 0)
            )
        if job.prune_below:
            self.add_callback(Pruning(settings.best_metric, job.prune_below))

        if settings.learning_rate is None:  # Adafactor chooses its own step sizes
            relative = {"lr": None, "relative_step": True, "scale_parameter": True}
            self.optimizer_cls_and_kwargs = (Adafactor, relative | {"warmup_init": settings.adafactor_warmup_init})

    @property
    def best_step(self) -> int | None:
        """The step of the kept validation. None before the first, or if the last weights are taken instead."""
        return self.kept.step if self.kept and self.job.settings.load_best_model_at_end else None

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        """A micro-batch's share of the mean loss per label token of its accumulation window."""
        # The count covers all processes' tokens. Multiplying by their number undoes the averaging of their gradients.
        loss: Tensor = model(**inputs) / num_items_in_batch * self.args.world_size
        return loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """Logs a line, or raises `TrainingError` if its loss is not finite.

        Checking here is enough, since a log precedes each validation and checkpoint. A check in each micro-batch
        would wait for the GPU.
        """
        if not math.isfinite(loss := logs.get("loss", 0)):
            cause = f"The loss became {loss} by step {self.state.global_step}, so training stopped."
            raise with_outline(TrainingError(f"{cause}\nLower train.learning_rate, or add train.warmup_steps."), cause)
        super().log(logs, start_time)

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        """The learning rate scheduler. Without a learning rate, it only reports the rate that Adafactor chooses."""
        if self.job.settings.learning_rate is None and self.lr_scheduler is None:
            self.lr_scheduler = AdafactorSchedule(getattr(self.optimizer, "optimizer", self.optimizer))
        return super().create_scheduler(num_training_steps, optimizer)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Validates the model, logs the scores, and returns them as `eval_NAME` in every process."""
        # The generators are forked so that validating does not change the random numbers of training.
        gpus = [self.args.device] if self.job.device.kind == "cuda" else []
        with torch.random.fork_rng(gpus):
            new = self.validate(self.state.global_step)

        # The first process decides for all, so that they cannot disagree on when to stop.
        kept = new
        if self.kept and new:
            kept = better_of(self.kept, new, self.job.settings.best_metric, len(validated_steps(self.state)))
        named_scores, self.kept = broadcast_object_list([new.scores if new else {}, kept])

        scores = {f"eval_{name}": value for name, value in named_scores.items()}
        self.log(dict(scores))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, scores)
        return scores

    def sampler(self) -> WindowSampler:
        world_size = self.job.world_size
        return WindowSampler(
            self.examples,
            window=self.job.effective_batch,
            by_length=not self.objective.packed,
            multiple=self.args.per_device_train_batch_size * world_size if world_size > 1 else 1,
            epoch=lambda: int(self.state.epoch or 0),
        )

    def load_weights(self, checkpoint: Path) -> None:
        self.objective.load_trainable(load_file(checkpoint / WEIGHTS_FILE))
        self.kept = kept_in(checkpoint, self.job.settings.best_metric)

    def load_optimizer(self, checkpoint: Path) -> None:
        assert self.optimizer and self.lr_scheduler
        stored = torch.load(checkpoint / _OPTIMIZER_FILE, "cpu", weights_only=True, mmap=True)
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        for number, moments in stored["state"].items():
            for name, moment in moments.items():
                if isinstance(moment, Tensor):
                    moments[name] = shard_like(moment, like=weights[number]).clone()
        self.optimizer.load_state_dict(stored)
        self.lr_scheduler.load_state_dict(torch.load(checkpoint / _SCHEDULER_FILE, weights_only=True))

    def save_checkpoint(self) -> None:
        """Saves a checkpoint of the current step, and deletes old ones. All processes must call this method.

        Only the first process writes, so hosts need no shared disk.
        """
        assert self.optimizer and self.lr_scheduler
        is_first_process = self.is_world_process_zero()
        with TemporaryDirectory() as temporary:
            self.save_generators(Path(temporary))
            generators = gather_object([(file.name, file.read_bytes()) for file in Path(temporary).iterdir()])
        weights = gather_state(self.objective.trainable(), keep=is_first_process)
        optimizer = gather_state(self.optimizer.state_dict(), keep=is_first_process)
        if not is_first_process:
            return

        step = self.state.global_step
        shutil.rmtree(self.checkpoints.at(step), ignore_errors=True)
        with atomic_directory(self.checkpoints.at(step)) as folder:
            for name, content in generators:
                (folder / name).write_bytes(content)
            torch.save(optimizer, folder / _OPTIMIZER_FILE)
            torch.save(self.lr_scheduler.state_dict(), folder / _SCHEDULER_FILE)
            save_file(weights, folder / WEIGHTS_FILE)
            self.state.save_to_json(str(folder / STATE_FILE))
            if self.kept:
                (folder / KEPT_FILE).write_text(self.kept.model_dump_json())
            self.checkpoints.seal(folder, step, self.objective.precision)
        self.checkpoints.rotate(step, self.best_step)
