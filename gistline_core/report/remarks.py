"""What a reader of the scores should not miss, and what would most likely make the next model better."""

from collections.abc import Iterator

from gistline_core.config import Parameters
from gistline_core.errors import excerpt
from gistline_core.promotion.verdict import Better, Verdict
from gistline_core.scoring.bootstrap import Scores
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.job import TrainingRecord

_MANY_CUT_OFF = 5
_FEWEST_IN_A_SLICE = 5


def worries(candidate: Evaluation, slices: dict[str, dict[str, Scores]], metric: str, quote: bool) -> Iterator[str]:
    """The sentences on what a reader of the scores should not miss. Without `quote`, they show no text of the data's."""
    scores = candidate.summary.values
    yield from _on_unsupported(candidate, quote)
    yield from _on_the_judge(candidate)
    if scores.get("at_limit", 0) >= _MANY_CUT_OFF:
        yield f"{scores['at_limit']:.0f}% of the outputs reached generate.max_new_tokens, and may be cut off."
    if not candidate.baselines and (seen := int(candidate.seen.sum())):
        yield f"The model was trained on {seen:,} of these rows, so the scores flatter it."
    for name in dict.fromkeys([metric, UNSUPPORTED, "at_limit"]):
        yield from _on_the_worst_slice(name, scores, slices, quote)


def _on_unsupported(candidate: Evaluation, quote: bool) -> Iterator[str]:
    """A sentence on the summaries in which the rules found something, if there are any."""
    flagged = [finding for finding in candidate.findings if finding and finding.unsupported]
    if not flagged or UNSUPPORTED not in candidate.metrics:
        return
    sentence = (
        f"{len(flagged):,} of {candidate.summary.rows:,} summaries ({candidate.summary.values[UNSUPPORTED]:.0f}%) "
        "have a number, date or name that their source lacks"
    )
    if quote:
        examples = list(dict.fromkeys(finding.unsupported_texts[0] for finding in flagged))[:3]
        sentence += f", such as {', '.join(map(excerpt, examples))}"
    if candidate.references:
        sentence += f". So do {candidate.references.summary.values[UNSUPPORTED]:.0f}% of the references"
    yield f"{sentence}."


def _on_the_judge(candidate: Evaluation) -> Iterator[str]:
    """A sentence on the summaries that the judge doubts, if there are any."""
    judged = [finding for finding in candidate.findings if finding and finding.judged]
    doubted = sum(finding.doubted_by_judge for finding in judged)
    if not doubted:
        return
    sentence = f"The judge doubts a sentence in {doubted:,} of the {len(judged):,} summaries that it read."
    if candidate.references:
        references = sum(finding.doubted_by_judge for finding in candidate.references.findings if finding)
        sentence += f" It doubts {references:,} of their references."
    yield sentence


def _on_the_worst_slice(
    metric: str, overall: dict[str, float], slices: dict[str, dict[str, Scores]], quote: bool
) -> Iterator[str]:
    """A sentence on the slice that scores worst, if its whole interval is on the wrong side of the overall score."""
    sign = direction(metric)
    clearly_worse = []
    for column, groups in slices.items():
        for value, group in groups.items():
            score = group.scores.get(metric)
            if not score or group.rows < _FEWEST_IN_A_SLICE:
                continue
            if max(sign * score.low, sign * score.high) < sign * overall[metric]:
                clearly_worse.append((sign * score.value, column, value, group.rows))
    if clearly_worse:
        signed_score, column, value, rows = min(clearly_worse)
        yield (
            f"Where {column} is {excerpt(value) if quote else '…'} ({rows:,} rows), {label(metric)} is "
            f"{figure(sign * signed_score)}, against {figure(overall[metric])} overall."
        )


_MOST_LINES = 3
_MANY_CUT, _CLEAR_CHANGE = 0.1, 0.01


def advice(parameters: Parameters, training: TrainingRecord, tokens: TokenProfile, verdict: Verdict) -> list[str]:
    return [*_on_test_rows(verdict), *_on_curves(parameters, training), *_on_lengths(tokens)][:_MOST_LINES]


def _on_test_rows(verdict: Verdict) -> Iterator[str]:
    """A sentence on how many test rows would show the gain, if there is one that could be chance."""
    check = verdict.first_failed(Better)
    if check and check.comparison.gain > check.min_gain:
        test = check.comparison
        yield (
            f"{test.rows:,} test rows are too few to show a gain of {figure(test.gain)}. "
            f"About {test.rows_needed(check.level, check.min_gain):,} would."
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
