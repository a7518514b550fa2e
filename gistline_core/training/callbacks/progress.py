import time
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from gistline_core.progress import log, progress_bar
from gistline_core.scoring.statistics import label


class Progress(TrainerCallback):
    """Shows the bar and each validation, and times the steps without the validations and checkpoints."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.bar: Any = None

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar = progress_bar("Training", state.max_steps, "step", initial=state.global_step)
        self.mark = time.perf_counter()

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.seconds += time.perf_counter() - self.mark
        self.bar.update()
        self.mark = time.perf_counter()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **event: Any) -> None:
        line = event["logs"]
        if "loss" in line:
            self.bar.set_postfix_str(f"loss {line['loss']:.3f}", refresh=False)
        if scores := {name.removeprefix("eval_"): value for name, value in line.items() if name.startswith("eval_")}:
            shown = ", ".join(f"{label(name)} {value:.2f}" for name, value in scores.items() if name != "at_limit")
            log.info(f"Validation at step {state.global_step:,}: {shown}")
        self.mark = time.perf_counter()

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.mark = time.perf_counter()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
