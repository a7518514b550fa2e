"""The validation whose weights a training keeps. Each checkpoint stores it, so a resumed training chooses alike."""

import json
from pathlib import Path

from pydantic import BaseModel

from gistline_core.scoring.choice import StoredCandidate, choose, from_stored
from gistline_core.scoring.metrics import direction, label

KEPT_FILE = "kept_validation.json"
STATE_FILE = "trainer_state.json"


class Validation(BaseModel):
    """The result of validating the weights of one step."""

    step: int
    scores: dict[str, float]
    """The `loss` and each metric's score, by name."""
    statistics: StoredCandidate = {}
    """Each row's numbers, for paired tests. Without them, the top score wins however small its lead."""
    reason: str = "it is the only validation"
    """Why its weights are kept, by the latest comparison."""


def better_of(kept: Validation, new: Validation, metric: str, comparisons: int) -> Validation:
    """The one of two validations to keep, with its reason. Where the rows show no difference, the lower loss wins.

    Only the kept and the new one are compared, since the checkpoints of the others may be gone. `comparisons` counts
    those of this training so far.
    """
    if not (kept.statistics and new.statistics):
        return _top_scorer([kept, new], metric)

    by_loss = sorted([kept, new], key=lambda validation: validation.scores["loss"])
    choice = choose([from_stored(validation.statistics) for validation in by_loss], metric, comparisons)
    if choice.objection:
        reason = f"step {by_loss[0].step:,} {choice.objection}"
    else:
        reason = f"step {by_loss[1].step:,} is not clearly better, and has no lower validation loss"
    return by_loss[choice.index].model_copy(update={"reason": reason})


def kept_in(checkpoint: Path, metric: str) -> Validation | None:
    """The validation that was kept when a checkpoint was saved. None if there had been no validation.

    A checkpoint that does not store it kept the top scorer of its log.
    """
    if (checkpoint / KEPT_FILE).is_file():
        return Validation.model_validate_json((checkpoint / KEPT_FILE).read_bytes())
    logged = [
        Validation(step=line["step"], scores={"loss": line["eval_loss"], metric: line[f"eval_{metric}"]})
        for line in json.loads((checkpoint / STATE_FILE).read_bytes())["log_history"]
        if f"eval_{metric}" in line
    ]
    return _top_scorer(logged, metric) if logged else None


def _top_scorer(validations: list[Validation], metric: str) -> Validation:
    """The validation with the best score, with that as its reason. A tie goes to the lower loss, then to the first."""
    top = max(validations, key=lambda one: (direction(metric) * one.scores[metric], -one.scores["loss"]))
    return top.model_copy(update={"reason": f"no validation is better in {label(metric)}"})
