"""One process's part in a training, from the base model to the saved weights."""

from contextlib import closing
from itertools import pairwise
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import set_seed

from gistline_core.data.rows import Splits
from gistline_core.files import atomic_directory
from gistline_core.inference.families import family_of
from gistline_core.messages import log
from gistline_core.models.trained_rows import remember_rows
from gistline_core.tasks import TASKS
from gistline_core.tasks.tokenization import Tokenized
from gistline_core.training.batches import Examples
from gistline_core.training.callbacks import Progress, stopped
from gistline_core.training.checkpoints.local import Checkpoints, step_of
from gistline_core.training.job import Job, TrainingRecord
from gistline_core.training.objective import Objective
from gistline_core.training.padding_free.forward import is_supported
from gistline_core.training.sigterm import on_sigterm
from gistline_core.training.trainer import WEIGHTS_FILE, Trainer
from gistline_core.training.validation import validate
from gistline_core.training.weights import add_adapters, load_for_training, save_model

STEPS_TO_REPAY_COMPILING = 500


def fit(job: Job) -> None:
    settings, task = job.settings, TASKS[job.manifest.task]
    set_seed(settings.seed)
    checkpoint = Checkpoints(job).to_resume()
    precision = Checkpoints(job).precision_after(checkpoint)
    log.info(
        f"Training on {job.device.name}, in {precision}" + f", with {job.world_size} processes" * (job.world_size > 1)
    )
    objective, savable = _build(job, precision)
    vocabulary, tokenized = objective.family.vocabulary(), Tokenized(job.tokenized)
    train, validation = (Examples(tokenized[split], task, vocabulary, settings) for split in ("train", "validation"))

    def unsharded() -> tuple[Objective, Any]:
        """Generating and saving take a whole model."""
        if settings.sharding == "none":
            return objective, savable
        copy, savable_copy = _build(job, precision)
        copy.to(trainer.args.device).load_trainable(objective.trainable())
        return copy, savable_copy

    trainer, progress = Trainer(job, objective, train, lambda: validate(job, *unsharded(), validation)), Progress()
    trainer.add_callback(progress)
    first_step = step_of(checkpoint) if checkpoint else 0
    if settings.compile and not objective.packed and trainer.args.max_steps - first_step >= STEPS_TO_REPAY_COMPILING:
        objective.compile_layers()
    elif settings.compile:
        log.info(f"Not compiling: that is for {STEPS_TO_REPAY_COMPILING} steps or more of the stock forward pass.")
    with closing(progress), on_sigterm(trainer.intervals.ask_to_stop):
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
    result, savable = unsharded()
    if not trainer.is_world_process_zero():
        return

    if trainer.best_step and trainer.best_step != trainer.state.global_step:
        log.info(f"Keeping the weights of step {trainer.best_step:,}, the best in validation.")
        result.load_trainable(load_file(trainer.checkpoints.find(trainer.best_step) / WEIGHTS_FILE))
    with atomic_directory(job.finished) as folder:
        save_model(savable, job, folder / "weights")
        remember_rows(Splits(job.splits)["train"], job.base_folder, folder / "weights")
        (folder / "record.json").write_text(_record(trainer, progress, first_step).model_dump_json())
    if trainer.intervals.asked_to_stop:
        raise stopped("The same command takes up its finished weights.")


def _build(job: Job, precision: str) -> tuple[Objective, Any]:
    """What is trained, and the same model in the form that can be saved."""
    settings, family = job.settings, family_of(job.base_folder, job.manifest.prompt_template)
    torch.manual_seed(settings.seed)
    model = load_for_training(family, pretrained=not job.random_init, dropout=job.dropout)
    packed = settings.fast_path and is_supported(family) and job.device.kind == "cpu" and settings.sharding == "none"
    objective = Objective(
        model, family, settings.label_smoothing_factor, packed, settings.gradient_checkpointing, precision
    )
    return objective, add_adapters(model, job) if settings.lora.r else model


def _record(trainer: Trainer, progress: Progress, first_step: int) -> TrainingRecord:
    job, state = trainer.job, trainer.state
    history = [line for line in state.log_history if "loss" in line or "eval_loss" in line]
    losses = [(0, 0.0), *((line["step"], line["loss"]) for line in history if "loss" in line)]
    examples_a_step = (state.epoch or 0) * len(trainer.examples) / state.global_step
    return TrainingRecord(
        steps=state.global_step,
        loss=sum((step - before) * loss for (before, _), (step, loss) in pairwise(losses)) / state.global_step,
        examples_per_second=(state.global_step - first_step) * examples_a_step / progress.seconds,
        resumed_from_step=first_step or None,
        best_step=trainer.best_step,
        stopped_early=state.global_step < state.max_steps,
        micro_batch=job.settings.per_device_train_batch_size,
        device=job.device.kind,
        precision=trainer.objective.precision,
        forward_pass="padding-free" if trainer.objective.packed else "stock",
        processes=job.world_size,
        history=history,
    )
