"""What a reader of the scores should not miss."""

from collections.abc import Iterator

from gistline_core.errors import excerpt
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.judge import DOUBTFUL
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.slices import Slice

_MANY_CUT_OFF = 5
_FEWEST_IN_A_SLICE = 5


def worries(candidate: Evaluation, slices: dict[str, dict[str, Slice]], metric: str) -> Iterator[str]:
    scores, rows = candidate.summary.values, candidate.summary.rows
    theirs = candidate.references.summary.values if candidate.references else {}
    if flagged := round(scores.get("unsupported", 0) * rows / 100):
        spans = [span for found in candidate.statistics("unsupported").details or [] for span in found[:1]]
        scale = f" So do {theirs['unsupported']:.0f}% of the references." if theirs else ""
        yield (
            f"{flagged:,} of {rows:,} summaries ({scores['unsupported']:.0f}%) have a number, date or name that their "
            f"source lacks, such as {', '.join(map(excerpt, list(dict.fromkeys(spans))[:3]))}.{scale}"
        )
    if "faithfulness" in scores and (doubted := _doubted(candidate))[0]:
        scale = (
            " It doubts {:,} of their references.".format(*_doubted(candidate.references))
            if candidate.references
            else ""
        )
        yield "The judge doubts a sentence in {:,} of the {:,} summaries that it read.".format(*doubted) + scale
    if scores.get("at_limit", 0) >= _MANY_CUT_OFF:
        yield f"{scores['at_limit']:.0f}% of the outputs reached generate.max_new_tokens, and may be cut off."
    if not candidate.baselines and (seen := int(candidate.seen.sum())):
        yield f"The model was trained on {seen:,} of these rows, so the scores flatter it."
    for name in dict.fromkeys([metric, "unsupported", "at_limit"]):
        yield from _worst_slice(name, scores, slices)


def _doubted(evaluation: Evaluation) -> tuple[int, int]:
    judged = [score for score in evaluation.statistics("faithfulness").by_row() if score is not None]
    return sum(score < DOUBTFUL for score in judged), len(judged)


def _worst_slice(metric: str, overall: dict[str, float], slices: dict[str, dict[str, Slice]]) -> Iterator[str]:
    """Only one whose whole interval is on the wrong side of the overall score."""
    sign, worse = direction(metric), []
    for column, value, one in ((column, *item) for column, groups in slices.items() for item in groups.items()):
        score = one.scores.get(metric)
        if (
            score
            and one.rows >= _FEWEST_IN_A_SLICE
            and max(sign * score.low, sign * score.high) < sign * overall[metric]
        ):
            worse.append((sign * score.value, column, value, one.rows, score.value))
    for _, column, value, rows, found in sorted(worse)[:1]:
        yield (
            f"Where {column} is {excerpt(value)} ({rows:,} rows), {label(metric)} is {figure(found)}, against "
            f"{figure(overall[metric])} overall."
        )
