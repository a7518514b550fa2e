"""Trainer callbacks that decide when to log, validate, save and stop, and that show progress."""

import json
import time
from typing import Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from gistline_core.config import TrainSettings
from gistline_core.errors import Pruned, Stopped
from gistline_core.messages import log, progress_bar
from gistline_core.scoring.metrics import direction, label


class IntervalCallback(TrainerCallback):
    """Decides when the trainer logs, validates and saves, and stops training on request.

    Everything is decided at the end of a step, so that a checkpoint misses no log and no validation.
    """

    def __init__(self, settings: TrainSettings, steps_per_epoch: int) -> None:
        self.settings = settings
        self.eval_steps = {"no": None, "epoch": steps_per_epoch, "steps": settings.eval_steps}[settings.eval_strategy]
        self.last_save = time.monotonic()
        self.asked_to_stop = False  # this process has been asked
        self.stopping = False  # some process had been asked by the end of the last step

    def ask_to_stop(self) -> None:
        """Asks training to save a checkpoint and stop at the end of the current step."""
        self.asked_to_stop = True

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        def every(steps: int | None) -> bool:
            """Whether the current step is a multiple of `steps`. None means never."""
            return steps is not None and state.global_step % steps == 0

        is_last_step = state.global_step >= state.max_steps
        control.should_evaluate = every(self.eval_steps) or (is_last_step and self.eval_steps is not None)

        timer_expired = time.monotonic() - self.last_save >= 60 * self.settings.save_minutes
        timer_expired, self.stopping = _in_any_process(args, timer_expired, self.asked_to_stop)
        save_due = control.should_evaluate or every(self.settings.save_steps) or timer_expired or self.stopping
        control.should_save = save_due and not is_last_step
        control.should_log = save_due or is_last_step or state.global_step == 1 or every(self.settings.logging_steps)

    def on_save(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.last_save = time.monotonic()
        if self.stopping:
            raise sigterm_error(f"The same command goes on from step {state.global_step:,}.")


def sigterm_error(advice: str = "The same command goes on from the last checkpoint.") -> Stopped:
    """The error to raise when SIGTERM has stopped training. `advice` tells the user how to go on."""
    return Stopped(f"Training was stopped by SIGTERM. {advice}")


def _in_any_process(args: TrainingArguments, *flags: bool) -> list[bool]:
    """For each flag, whether it is true in at least one process. All processes must call this function.

    Clocks and signals differ between processes, yet all must save together.
    """
    if args.world_size == 1:
        return list(flags)
    counts = torch.tensor(flags, dtype=torch.int32, device=args.device)
    torch.distributed.all_reduce(counts)
    return counts.bool().tolist()


def validations_since_best(state: TrainerState, metric: str) -> list[int]:
    """The steps of the best validation so far and of each later one, in order. Empty before the first validation.

    A tie goes to the lower validation loss. Only the trainer's log is read, so a checkpoint needs no further state.
    """
    lines = [line for line in state.log_history if f"eval_{metric}" in line]
    if not lines:
        return []
    best = max(lines, key=lambda line: (direction(metric) * line[f"eval_{metric}"], -line["eval_loss"]))
    return [int(line["step"]) for line in lines if line["step"] >= best["step"]]


class EarlyStopping(TrainerCallback):
    """Ends training once `patience` validations in a row have not improved on the best one."""

    def __init__(self, metric: str, patience: int) -> None:
        self.metric = metric
        self.patience = patience

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if len(validations_since_best(state, self.metric)) > self.patience:
            control.should_training_stop = True
            control.should_save = False


class Pruning(TrainerCallback):
    """Ends a search's trial, by raising `Pruned`, when its best score so far is below that validation's threshold."""

    def __init__(self, metric: str, thresholds: list[float]) -> None:
        """`thresholds` has a value for each validation, signed so that higher is better."""
        self.metric = metric
        self.thresholds = thresholds

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        key = f"eval_{self.metric}"
        curve = [line[key] for line in state.log_history if key in line]
        best = max(direction(self.metric) * value for value in curve)

        can_prune = state.global_step < state.max_steps and len(curve) <= len(self.thresholds)
        if can_prune and best < self.thresholds[len(curve) - 1]:
            raise Pruned(json.dumps(curve))


class Progress(TrainerCallback):
    """Shows the progress bar and each validation's scores, and times the steps without validations and checkpoints."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.bar: Any = None

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar = progress_bar("Training", state.max_steps, "step", initial=state.global_step)
        self.step_started = time.perf_counter()

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.seconds += time.perf_counter() - self.step_started
        self.bar.update()
        self.step_started = time.perf_counter()

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **event: Any) -> None:
        line = event["logs"]
        if "loss" in line:
            self.bar.set_postfix_str(f"loss {line['loss']:.3f}", refresh=False)

        scores = {name.removeprefix("eval_"): value for name, value in line.items() if name.startswith("eval_")}
        if scores:
            shown = ", ".join(f"{label(name)} {value:.2f}" for name, value in scores.items() if name != "at_limit")
            log.info(f"Validation at step {state.global_step:,}: {shown}")
        self.step_started = time.perf_counter()

    def on_save(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.step_started = time.perf_counter()

    def close(self) -> None:
        """Closes the progress bar, if training got as far as opening it."""
        if self.bar is not None:
            self.bar.close()
