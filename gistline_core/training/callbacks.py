"""When the trainer logs, validates, saves and stops, and what it shows meanwhile."""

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
    """When to log, validate and save. All are decided at a step's end, so a checkpoint misses none."""

    def __init__(self, settings: TrainSettings, steps_per_epoch: int) -> None:
        self.settings = settings
        self.eval_steps = {"no": None, "epoch": steps_per_epoch, "steps": settings.eval_steps}[settings.eval_strategy]
        self.last_save = time.monotonic()
        self.asked_to_stop = self.stopping = False

    def ask_to_stop(self) -> None:
        self.asked_to_stop = True

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        def every(steps: int | None) -> bool:
            return steps is not None and state.global_step % steps == 0

        last = state.global_step >= state.max_steps
        control.should_evaluate = every(self.eval_steps) or (last and self.eval_steps is not None)
        is_time = time.monotonic() - self.last_save >= 60 * self.settings.save_minutes
        is_time, self.stopping = _in_any_process(args, is_time, self.asked_to_stop)
        due = control.should_evaluate or every(self.settings.save_steps) or is_time or self.stopping
        control.should_save = due and not last
        control.should_log = due or last or state.global_step == 1 or every(self.settings.logging_steps)

    def on_save(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.last_save = time.monotonic()
        if self.stopping:
            raise stopped(f"The same command goes on from step {state.global_step:,}.")


def stopped(advice: str = "The same command goes on from the last checkpoint.") -> Stopped:
    return Stopped(f"Training was stopped by SIGTERM. {advice}")


def _in_any_process(args: TrainingArguments, *flags: bool) -> list[bool]:
    """Clocks and signals differ between processes, and all must save together."""
    if args.world_size == 1:
        return list(flags)
    counts = torch.tensor(flags, dtype=torch.int32, device=args.device)
    torch.distributed.all_reduce(counts)
    return counts.bool().tolist()


def validations_since_best(state: TrainerState, metric: str) -> list[int]:
    """The step of the best validation so far, then those after it. The log is all the state this needs."""
    lines = [line for line in state.log_history if f"eval_{metric}" in line]
    if not lines:
        return []
    best = max(lines, key=lambda line: (direction(metric) * line[f"eval_{metric}"], -line["eval_loss"]))
    return [int(line["step"]) for line in lines if line["step"] >= best["step"]]


class EarlyStopping(TrainerCallback):
    def __init__(self, metric: str, patience: int) -> None:
        self.metric, self.patience = metric, patience

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if len(validations_since_best(state, self.metric)) > self.patience:
            control.should_training_stop, control.should_save = True, False


class Pruning(TrainerCallback):
    """Ends a search's trial whose best validation so far is below the bar for that validation."""

    def __init__(self, metric: str, bars: list[float]) -> None:
        self.metric, self.bars = metric, bars

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        curve = [line[key] for line in state.log_history if (key := f"eval_{self.metric}") in line]
        best = max(direction(self.metric) * value for value in curve)
        if state.global_step < state.max_steps and len(curve) <= len(self.bars) and best < self.bars[len(curve) - 1]:
            raise Pruned(json.dumps(curve))


class Progress(TrainerCallback):
    """Shows the bar and each validation, and times the steps without the validations and checkpoints."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.bar: Any = None

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar = progress_bar("Training", state.max_steps, "step", initial=state.global_step)
        self.mark = time.perf_counter()

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.seconds += time.perf_counter() - self.mark
        self.bar.update()
        self.mark = time.perf_counter()

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **event: Any) -> None:
        line = event["logs"]
        if "loss" in line:
            self.bar.set_postfix_str(f"loss {line['loss']:.3f}", refresh=False)
        if scores := {name.removeprefix("eval_"): value for name, value in line.items() if name.startswith("eval_")}:
            shown = ", ".join(f"{label(name)} {value:.2f}" for name, value in scores.items() if name != "at_limit")
            log.info(f"Validation at step {state.global_step:,}: {shown}")
        self.mark = time.perf_counter()

    def on_save(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.mark = time.perf_counter()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
