"""Warnings about a model's scores, and advice on what would most likely make the next model better."""

from collections.abc import Iterator

from gistline_core.config import Parameters, T5Model
from gistline_core.errors import excerpt
from gistline_core.promotion.verdict import Better, NoWorse, Truer, Verdict
from gistline_core.report.truth import Truth
from gistline_core.scoring.bootstrap import Scores
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.budget import TimePlan
from gistline_core.training.job import TrainingRecord

_FEWEST_IN_A_SLICE = 5
_MOST_EXAMPLES = 3

_MOST_ADVICE = 3  # suggestions
_MANY_TRUNCATED_SHARE = 0.1  # of the training texts
_CLEAR_LOSS_CHANGE = 0.01  # relative to the loss


def score_warnings(
    candidate: Evaluation, slices: dict[str, dict[str, Scores]], metric: str, quote: bool
) -> Iterator[str]:
    """Yields warnings on a teacher's references, unfaithful or cut-off outputs, rows seen in training, and weak slices.

    Without `quote`, they show no text from the data.
    """
    scores = candidate.summary.values
    has_rival_model = not candidate.baselines.keys().isdisjoint(("champion", "base"))
    yield from _agreement_warning(candidate)
    yield from _unsupported_warning(candidate, quote)
    if left_out := candidate.summary.rows_left_out:
        learner = "One of the models" if has_rival_model else "The model"
        yield (
            f"{learner} was trained on {left_out:,} of the rows, which are left out. "
            f"The scores are of the other {candidate.summary.rows:,}."
        )
    if not has_rival_model and (seen := int(candidate.seen.sum())):
        yield f"The model was trained on {seen:,} of these rows, so the scores flatter it."
    for name in dict.fromkeys([metric, UNSUPPORTED, "at_limit"]):
        yield from _worst_slice_warning(name, scores, slices, quote)


def _agreement_warning(candidate: Evaluation) -> Iterator[str]:
    """Yields a warning on what the scores measure, if any of the references are a teacher's or the incumbent's."""
    written, rows = candidate.teacher_rows, candidate.summary.rows
    if written:
        share = "the references" if written == rows else f"{written:,} of the {rows:,} references"
        yield (
            f"An LLM or another teacher wrote {share}. "
            "Scores against those, such as ROUGE, measure agreement with the teacher, and not quality."
        )
    elif candidate.has_models_references:
        yield (
            "The references are the incumbent's own outputs, all or most of them. "
            "Scores against those, such as ROUGE, measure agreement with it, and not quality."
        )


def _unsupported_warning(candidate: Evaluation, quote: bool) -> Iterator[str]:
    """Yields a warning on how many summaries have something that their source lacks, if any do."""
    flagged = [finding for finding in candidate.findings if finding and finding.unsupported]
    if not flagged or UNSUPPORTED not in candidate.metrics:
        return
    sentence = (
        f"{len(flagged):,} of {candidate.summary.rows:,} summaries ({candidate.summary.values[UNSUPPORTED]:.0f}%) "
        "have a number, date or name that their source lacks"
    )
    if quote:
        examples = list(dict.fromkeys(finding.unsupported_texts[0] for finding in flagged))[:_MOST_EXAMPLES]
        sentence += f", such as {', '.join(map(excerpt, examples))}"
    if candidate.references:
        sentence += f". So do {candidate.references.summary.values[UNSUPPORTED]:.0f}% of the references"
    yield f"{sentence}."


def _worst_slice_warning(
    metric: str, overall: dict[str, float], slices: dict[str, dict[str, Scores]], quote: bool
) -> Iterator[str]:
    """Yields a warning on the worst of the slices whose whole interval is worse than the overall score, if any is."""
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


def advice(
    parameters: Parameters,
    training: TrainingRecord,
    tokens: TokenProfile,
    verdict: Verdict,
    plan: TimePlan | None = None,
    truth: Truth | None = None,
    reranks: bool = False,
) -> list[str]:
    """Up to three suggestions for the next run: on its test rows, its truth, its training time and its limits."""
    suggestions = [
        *_test_rows_advice(verdict),
        *_truth_advice(parameters, truth, reranks),
        *_budget_advice(plan),
        *_curve_advice(parameters, training),
        *_length_advice(tokens),
    ]
    return suggestions[:_MOST_ADVICE]


def _test_rows_advice(verdict: Verdict) -> Iterator[str]:
    """Yields advice on how many test rows would show a truer model to be no worse, or else would show its gain."""
    truer, no_worse = verdict.first(Truer), verdict.first_failed(NoWorse)
    check = verdict.first_failed(Better)
    if truer and truer.passed and no_worse and no_worse.rows_needed:
        yield (
            f"{no_worse.comparison.rows:,} test rows are too few to rule out a loss of {figure(no_worse.margin)}. "
            f"About {no_worse.rows_needed:,} would, or you can allow more with gate.max_loss_if_truer."
        )
    elif check and check.comparison.gain > check.min_gain:
        test = check.comparison
        yield (
            f"{test.rows:,} test rows are too few to show a gain of {figure(test.gain)}. "
            f"About {test.rows_needed(check.level, check.min_gain):,} would."
        )


def _truth_advice(parameters: Parameters, truth: Truth | None, reranks: bool) -> Iterator[str]:
    """Yields the next step to truer summaries, unless the judge doubts none: the default model, and then reranking."""
    if not (truth and truth.doubted):
        return
    if parameters.model.name == T5Model.SMALL:
        yield "t5-small is wrong about twice as often as the default model. Leave out --model."
    elif not reranks:
        yield "--config rerank has a second judge replace the summaries that it doubts. Answers take longer."


def _budget_advice(plan: TimePlan | None) -> Iterator[str]:
    """Yields advice if the time budget cost the run its larger model, or some of its training rows."""
    if not plan:
        return
    if plan.passed_over:
        yield plan.passed_over
    elif plan.minutes > plan.budget_minutes:
        yield "The plan was over its budget. data.max_train_rows and data.max_eval_rows shorten it."
    elif plan.epochs < 1:
        yield f"The model learnt {plan.epochs:.0%} of the training rows. A higher --minutes lets it learn more."


def _curve_advice(parameters: Parameters, training: TrainingRecord) -> Iterator[str]:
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
        yield (
            f"It overfits: the validation loss rose after step {lowest_step:,} of {training.steps:,}. "
            "More rows would help most; else try fewer epochs, or a higher model.dropout."
        )
    elif not has_peaked and last_loss < (1 - _CLEAR_LOSS_CHANGE) * previous_loss:
        key = "max_steps" if parameters.train.max_steps else "num_train_epochs"
        and_time = ", and --minutes" if parameters.minutes else ""
        yield f"It was still improving: {label(metric)} was at its best at the end. Try a higher train.{key}{and_time}."


def _length_advice(tokens: TokenProfile) -> Iterator[str]:
    """Yields advice to raise the length limit of the sources, or of the targets, if many of them are over it."""
    for name, side in tokens.sides.items():
        if side.cut > _MANY_TRUNCATED_SHARE * side.texts:
            yield (
                f"{side.cut / side.texts:.0%} of the {name} are over the limit of {side.limit:,} tokens. "
                f"Raise model.max_{name.removesuffix('s')}_length, if memory allows."
            )
