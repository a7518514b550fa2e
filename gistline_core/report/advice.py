"""Advice on what would most likely make the next model better: what the benchmarks show, and what the run showed."""

from collections.abc import Iterator
from typing import NamedTuple

from gistline_core.config import Parameters, T5Model
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.report.truth import Truth
from gistline_core.scoring.metrics import direction
from gistline_core.search.decoding import DecodingChoice
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.budget import TimePlan
from gistline_core.training.job import TrainingRecord

_LESS_TRUE_MODELS = (T5Model.SMALL.hub_id, "google/flan-t5-base")  # those that were measured against the default
_FEWEST_DOUBTED = 3  # summaries; the judge doubts some right ones too
_NEARLY_ALL_ROWS = 0.9  # of an epoch
_MANY_TRUNCATED_SHARE = 0.1  # of the training texts
_CLEAR_LOSS_CHANGE = 0.01  # relative to the loss


class Suggestion(NamedTuple):
    """One piece of advice: what to do, in everyday words, and the settings that do it."""

    what: str
    how: str

    def __str__(self) -> str:
        return f"{self.what} {self.how}"


def for_larger_model(manifest: Manifest, plan: TimePlan | None) -> Iterator[Suggestion]:
    """Yields the advice to train the default summarizer, if this one was less true in docs/benchmarks.md."""
    passed_over = plan.passed_over if plan else None
    if passed_over or manifest.base_model in _LESS_TRUE_MODELS:
        what = "Train the larger default model, which was wrong about a third less often in our benchmarks."
        yield Suggestion(what, passed_over or "Train without --model.")


def for_decoding(decoding: Decoding, truth: Truth | None, decodings: DecodingChoice | None) -> Iterator[Suggestion]:
    """Yields the decodings that made summaries truer in docs/benchmarks.md, if the judge doubts several summaries."""
    if not truth or truth.doubted < _FEWEST_DOUBTED:
        return

    beams_lost = decodings is not None and any("num_beams" in trial.settings for trial in decodings.tried)
    if decoding.num_beams == 1 and not decoding.mbr_samples and not beams_lost:
        what = (
            "Let the model weigh four drafts of each summary, which removed a quarter of the errors in our benchmarks."
        )
        yield Suggestion(what, "Set generate.num_beams=4.")
    if not decoding.rerank:
        what = "Have a second AI replace doubtful summaries, which helped a little in our benchmarks."
        yield Suggestion(what, "Add --config rerank. Answers take about five times as long.")


def for_training(
    parameters: Parameters, training: TrainingRecord, tokens: TokenProfile, plan: TimePlan | None = None
) -> Iterator[Suggestion]:
    """Yields what the run itself showed to be lacking: time, training or room for its texts."""
    yield from _on_budget(plan)
    yield from _on_curves(parameters, training)
    yield from _on_lengths(tokens)


def _on_budget(plan: TimePlan | None) -> Iterator[Suggestion]:
    """Yields advice if the plan was over its time budget, or the budget cost the run many of its training rows."""
    if not plan or plan.passed_over:
        return
    if plan.minutes > plan.budget_minutes:
        yield Suggestion("Allow more time, since the training was planned to exceed its budget.", "Raise --minutes.")
    elif plan.epochs < _NEARLY_ALL_ROWS:
        yield Suggestion(
            f"Allow more time, since the model saw only {plan.epochs:.0%} of your rows.", "Raise --minutes."
        )


def _on_curves(parameters: Parameters, training: TrainingRecord) -> Iterator[Suggestion]:
    """Yields advice if the validation curves show that the model overfits, or that it was still improving."""
    losses = training.curve("eval_loss")
    if len(losses) < 2:
        return
    lowest_step, lowest_loss = min(losses, key=lambda point: point[1])
    _, previous_loss = losses[-2]
    _, last_loss = losses[-1]

    metric = parameters.train.best_metric
    scores = [direction(metric) * value for _, value in training.curve(f"eval_{metric}")]
    has_peaked = bool(scores) and scores[-1] < max(scores)

    if has_peaked and last_loss > (1 + 2 * _CLEAR_LOSS_CHANGE) * lowest_loss:
        yield Suggestion(
            "Give the model more examples, since it began to learn these by heart.",
            f"It overfits after step {lowest_step:,} of {training.steps:,}, so more epochs will not help.",
        )
    elif not has_peaked and last_loss < (1 - _CLEAR_LOSS_CHANGE) * previous_loss:
        key = "max_steps" if parameters.train.max_steps else "num_train_epochs"
        and_time = ", and --minutes" if parameters.minutes else ""
        yield Suggestion("Train for longer, since the model was still improving.", f"Raise train.{key}{and_time}.")


def _on_lengths(tokens: TokenProfile) -> Iterator[Suggestion]:
    """Yields advice to raise the length limit of the sources, or of the targets, if many of them are over it."""
    for name, side in tokens.sides.items():
        if side.cut > _MANY_TRUNCATED_SHARE * side.texts:
            yield Suggestion(
                f"Let the model learn from longer texts, since {side.cut / side.texts:.0%} of the {name} were cut.",
                f"Raise model.max_{name.removesuffix('s')}_length from {side.limit:,}, if memory allows.",
            )
