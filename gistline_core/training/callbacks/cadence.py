import time
from typing import Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from gistline_core.config.train import TrainSettings


class Cadence(TrainerCallback):
    """When to log, validate and save. All are decided at a step's end, so a checkpoint misses none."""

    def __init__(self, settings: TrainSettings, steps_per_epoch: int) -> None:
        self.settings = settings
        self.eval_steps = {"no": None, "epoch": steps_per_epoch, "steps": settings.eval_steps}[settings.eval_strategy]
        self.last_save = time.monotonic()

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        def every(steps: int | None) -> bool:
            return steps is not None and state.global_step % steps == 0

        last = state.global_step >= state.max_steps
        control.should_evaluate = every(self.eval_steps) or (last and self.eval_steps is not None)
        due = control.should_evaluate or every(self.settings.save_steps) or self._time_is_up(args)
        control.should_save = due and not last
        control.should_log = due or last or state.global_step == 1 or every(self.settings.logging_steps)

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.last_save = time.monotonic()

    def _time_is_up(self, args: TrainingArguments) -> bool:
        up = time.monotonic() - self.last_save >= 60 * self.settings.save_minutes
        if args.world_size == 1:
            return up
        agreed = torch.tensor(int(up), device=args.device)  # clocks differ, and all processes must save together
        torch.distributed.broadcast(agreed, src=0)
        return bool(agreed)
