from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from gistline_core.scoring.statistics import direction


def validations_since_best(state: TrainerState, metric: str) -> list[int]:
    """The step of the best validation so far, then those after it. The log is all the state this needs."""
    lines = [line for line in state.log_history if f"eval_{metric}" in line]
    if not lines:
        return []
    best = max(lines, key=lambda line: direction(metric) * line[f"eval_{metric}"])
    return [int(line["step"]) for line in lines if line["step"] >= best["step"]]


class EarlyStopping(TrainerCallback):
    def __init__(self, metric: str, patience: int) -> None:
        self.metric, self.patience = metric, patience

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if len(validations_since_best(state, self.metric)) > self.patience:
            control.should_training_stop, control.should_save = True, False
