"""What would most likely make the next model better."""

from collections.abc import Iterator

from gistline_core.config import Parameters
from gistline_core.scoring.gate import Verdict
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.tries import level_for
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.job import TrainingRecord

_MOST_LINES = 3
_MANY_CUT, _CLEAR_CHANGE = 0.1, 0.01


def advice(parameters: Parameters, training: TrainingRecord, tokens: TokenProfile, verdict: Verdict) -> list[str]:
    return [*_on_test_rows(parameters, verdict), *_on_curves(parameters, training), *_on_lengths(tokens)][:_MOST_LINES]


def _on_test_rows(parameters: Parameters, verdict: Verdict) -> Iterator[str]:
    test, gate = verdict.comparison, parameters.gate
    if test and test.gain > gate.min_gain and test.p_value > (level := level_for(gate.level, verdict.tries)):
        yield (
            f"{test.rows:,} test rows are too few to show a gain of {figure(test.gain)}. "
            f"About {test.rows_needed(level, gate.min_gain):,} would."
        )


def _on_curves(parameters: Parameters, training: TrainingRecord) -> Iterator[str]:
    metric, losses = parameters.train.best_metric, training.curve("eval_loss")
    if len(losses) < 2:
        return
    scores = [direction(metric) * value for _, value in training.curve(f"eval_{metric}")]
    step, lowest = min(losses, key=lambda point: point[1])
    has_peaked = bool(scores) and scores[-1] < max(scores)
    if has_peaked and losses[-1][1] > (1 + 2 * _CLEAR_CHANGE) * lowest:
        yield (
            f"It overfits: the validation loss rose after step {step:,} of {training.steps:,}. "
            "More rows would help most; else try fewer epochs, or a higher model.dropout."
        )
    elif not has_peaked and losses[-1][1] < (1 - _CLEAR_CHANGE) * losses[-2][1]:
        key = "max_steps" if parameters.train.max_steps else "num_train_epochs"
        yield f"It was still improving: {label(metric)} was at its best at the end. Try a higher train.{key}."


def _on_lengths(tokens: TokenProfile) -> Iterator[str]:
    for name, side in tokens.sides.items():
        if side.cut > _MANY_CUT * side.texts:
            yield (
                f"{side.cut / side.texts:.0%} of the {name} were cut to {side.limit:,} tokens in training. "
                f"Raise model.max_{name[:-1]}_length, if memory allows."
            )
