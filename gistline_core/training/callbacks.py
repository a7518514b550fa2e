"""Trainer callbacks that decide when to log, validate, save and stop, and that show progress."""

import json
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from gistline_core.config import TrainSettings
from gistline_core.errors import Pruned
from gistline_core.messages import log, progress_bar
from gistline_core.scoring.metrics import direction, label
from gistline_core.training.sigterm import on_sigterm, stop


class NoStepsLeft(Exception):
    """A resumed training has ended before its first step. transformers' loop would take one more."""


class IntervalCallback(TrainerCallback):
    """Decides when the trainer logs, validates and saves, and stops training on request.

    A validation comes after its step's checkpoint, so it can be given up at any moment and no step is lost. A training
    that resumes from such a checkpoint begins with that validation.
    """

    def __init__(self, settings: TrainSettings, steps_per_epoch: int, evaluate: Callable[[], object]) -> None:
        self.settings = settings
        self.evaluate = evaluate
        self.eval_steps = {"no": None, "epoch": steps_per_epoch, "steps": settings.eval_steps}[settings.eval_strategy]
        self.last_save = time.monotonic()
        self.asked_to_stop = False  # this process has been asked

    def ask_to_stop(self) -> None:
        """Asks training to save a checkpoint and stop at the end of the current step."""
        self.asked_to_stop = True

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.global_step:
            self._validate_if_due(state)
            if control.should_training_stop or state.global_step >= state.max_steps:
                raise NoStepsLeft

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        timer_expired = time.monotonic() - self.last_save >= 60 * self.settings.save_minutes
        timer_expired, stopping = _in_any_process(args, timer_expired, self.asked_to_stop)

        is_last_step = state.global_step >= state.max_steps
        routine_save = (timer_expired or _is_multiple(state, self.settings.save_steps)) and not is_last_step
        control.should_save = routine_save or stopping or self._is_validation_due(state)
        routine_log = state.global_step == 1 or _is_multiple(state, self.settings.logging_steps)
        control.should_log = routine_log or control.should_save or is_last_step

    def on_save(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        # This also waits for the first process, so that none stops before the checkpoint is whole.
        (stopping,) = _in_any_process(args, self.asked_to_stop)
        if stopping:
            stop()
        self._validate_if_due(state)
        self.last_save = time.monotonic()

    def _is_validation_due(self, state: TrainerState) -> bool:
        """Whether the current step has a validation that is not in the log yet."""
        is_last_step = state.global_step >= state.max_steps
        if self.eval_steps is None or not (is_last_step or _is_multiple(state, self.eval_steps)):
            return False
        return state.global_step not in validated_steps(state)

    def _validate_if_due(self, state: TrainerState) -> None:
        """Runs the current step's validation. SIGTERM ends it at once, since it may outlast the time that is left."""

        def give_up() -> None:
            self.ask_to_stop()  # in case a library swallows the error
            stop()

        if self._is_validation_due(state):
            with on_sigterm(give_up):
                if self.asked_to_stop:
                    stop()
                self.evaluate()


def _is_multiple(state: TrainerState, steps: int | None) -> bool:
    """Whether the current step is a multiple of `steps`. None means never."""
    return steps is not None and state.global_step % steps == 0


def _in_any_process(args: TrainingArguments, *flags: bool) -> list[bool]:
    """For each flag, whether it is true in at least one process. All processes must call this function.

    Clocks and signals differ between processes, yet all must save together.
    """
    if args.world_size == 1:
        return list(flags)
    counts = torch.tensor(flags, dtype=torch.int32, device=args.device)
    torch.distributed.all_reduce(counts)
    return counts.bool().tolist()


def validated_steps(state: TrainerState) -> list[int]:
    """The step of each validation in the trainer's log."""
    return [int(line["step"]) for line in state.log_history if "eval_loss" in line]


class EarlyStopping(TrainerCallback):
    """Ends training once `patience` validations in a row have not replaced the kept one."""

    def __init__(self, patience: int, kept_step: Callable[[], int]) -> None:
        self.patience = patience
        self.kept_step = kept_step

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if sum(step > self.kept_step() for step in validated_steps(state)) >= self.patience:
            control.should_training_stop = True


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
