"""The work of one training process, from loading the base model to saving the trained weights."""

from contextlib import closing, suppress
from itertools import pairwise
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import set_seed

from gistline_core.data.rows import Splits
from gistline_core.files import atomic_directory
from gistline_core.inference.device import Device
from gistline_core.inference.families import family_of
from gistline_core.messages import log
from gistline_core.models.trained_rows import remember_rows
from gistline_core.tasks import TASKS
from gistline_core.tasks.tokenization import Tokenized
from gistline_core.training.batches import Examples
from gistline_core.training.callbacks import NoStepsLeft, Progress
from gistline_core.training.checkpoints.kept import Validation
from gistline_core.training.checkpoints.local import Checkpoints, step_of
from gistline_core.training.job import Job, TrainingRecord
from gistline_core.training.objective import Objective
from gistline_core.training.padding_free.forward import is_supported
from gistline_core.training.sigterm import on_sigterm, stop
from gistline_core.training.trainer import WEIGHTS_FILE, Trainer
from gistline_core.training.validation import validate
from gistline_core.training.weights import add_adapters, load_for_training, save_model

STEPS_TO_REPAY_COMPILING = 500


def fit(job: Job) -> None:
    """Trains the job's model in this process, resuming from a checkpoint if there is one.

    The first process then writes the weights that are kept, and the training record, to `job.finished`.
    """
    settings = job.settings
    set_seed(settings.seed)
    checkpoints = Checkpoints(job)
    checkpoint = checkpoints.to_resume()
    precision = checkpoints.precision_after(checkpoint)
    processes_note = f", with {job.world_size} processes" if job.world_size > 1 else ""
    log.info(f"Training on {job.device.name}, in {precision}{processes_note}")

    objective, savable = _build(job, precision)
    task = TASKS[job.manifest.task]
    vocabulary = objective.family.vocabulary()
    tokenized = Tokenized(job.tokenized)
    train_examples = Examples(tokenized["train"], task, vocabulary, settings)
    validation_examples = Examples(tokenized["validation"], task, vocabulary, settings)

    def unsharded() -> tuple[Objective, Any]:
        """The objective and the savable model with whole weights, which generating and saving need."""
        if settings.sharding == "none":
            return objective, savable
        objective_copy, savable_copy = _build(job, precision)
        objective_copy.to(trainer.args.device).load_trainable(objective.trainable())
        return objective_copy, savable_copy

    def validate_step(step: int) -> Validation | None:
        return validate(job, *unsharded(), validation_examples, step)

    trainer = Trainer(job, objective, train_examples, validate_step)
    progress = Progress()
    trainer.add_callback(progress)
    first_step = step_of(checkpoint) if checkpoint else 0
    if settings.compile:
        _compile_if_worthwhile(objective, job.device, trainer.args.max_steps - first_step)

    with on_sigterm(trainer.intervals.ask_to_stop):
        with closing(progress), suppress(NoStepsLeft):
            trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        trained, savable = unsharded()  # every process takes part in gathering the weights
        if not trainer.is_world_process_zero():
            return
        _finish(trainer, trained, savable, _record(trainer, progress, first_step))
    if trainer.intervals.asked_to_stop:
        stop()


def _finish(trainer: Trainer, trained: Objective, savable: Any, record: TrainingRecord) -> None:
    """Writes the weights that are kept, the hashes of the training rows, and the record to `job.finished`."""
    job = trainer.job
    if trainer.best_step and trainer.kept:
        log.info(f"Keeping the weights of step {trainer.best_step:,}, since {trainer.kept.reason}.")
    if trainer.best_step and trainer.best_step != trainer.state.global_step:
        trained.load_trainable(load_file(trainer.checkpoints.find(trainer.best_step) / WEIGHTS_FILE))
    with atomic_directory(job.finished) as folder:
        save_model(savable, job, folder / "weights")
        remember_rows(Splits(job.splits)["train"], job.base_folder, folder / "weights")
        (folder / "record.json").write_text(record.model_dump_json())


def _compile_if_worthwhile(objective: Objective, device: Device, steps_left: int) -> None:
    """Compiles the model's layers if enough steps of the stock forward pass remain, and otherwise logs why not."""
    if objective.packed:
        log.info("Not compiling: train.compile does not apply to the faster code that train.fast_path runs.")
    elif steps_left < STEPS_TO_REPAY_COMPILING:
        log.info(f"Not compiling: train.compile saves no time with fewer than {STEPS_TO_REPAY_COMPILING} steps left.")
    elif not device.has_compiler:
        log.warning("Not compiling: train.compile needs a compiler, and this machine has none. Install gcc and g++.")
    else:
        objective.compile_layers()


def _build(job: Job, precision: str) -> tuple[Objective, Any]:
    """A newly loaded model, as the objective to train and in the form that `save_model` takes.

    The two share their weights. The savable form is peft's wrapper under LoRA, and otherwise the transformers model.
    """
    settings = job.settings
    family = family_of(job.base_folder, job.manifest.prompt_template)
    torch.manual_seed(settings.seed)
    model = load_for_training(family, pretrained=not job.random_init, dropout=job.dropout)
    packed = settings.fast_path and is_supported(family) and job.device.kind == "cpu" and settings.sharding == "none"
    objective = Objective(
        model, family, settings.label_smoothing_factor, packed, settings.gradient_checkpointing, precision
    )
    savable = add_adapters(model, job) if settings.lora.r else model
    return objective, savable


def _record(trainer: Trainer, progress: Progress, first_step: int) -> TrainingRecord:
    """The record of a training that has just ended. `first_step` is the step it resumed from, or 0."""
    job, state = trainer.job, trainer.state
    history = [line for line in state.log_history if "loss" in line or "eval_loss" in line]

    # Each logged loss is the mean since the log before it, so it is weighted by the steps between the two.
    losses = [(0, 0.0), *((line["step"], line["loss"]) for line in history if "loss" in line)]
    summed_loss = sum((step - previous_step) * loss for (previous_step, _), (step, loss) in pairwise(losses))
    examples_per_step = (state.epoch or 0) * len(trainer.examples) / state.global_step
    examples_seen = (state.global_step - first_step) * examples_per_step
    return TrainingRecord(
        steps=state.global_step,
        loss=summed_loss / state.global_step,
        examples_per_second=examples_seen / progress.seconds if examples_seen else 0.0,
        resumed_from_step=first_step or None,
        best_step=trainer.best_step,
        best_step_reason=trainer.kept.reason if trainer.kept and trainer.best_step else None,
        stopped_early=state.global_step < state.max_steps,
        micro_batch=job.settings.per_device_train_batch_size,
        device=job.device.kind,
        precision=trainer.objective.precision,
        forward_pass="padding-free" if trainer.objective.packed else "stock",
        processes=job.world_size,
        history=history,
    )
