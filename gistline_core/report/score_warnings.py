"""Warnings about a model's scores."""

import re
from collections.abc import Iterator
from itertools import takewhile

from pydantic import BaseModel

from gistline_core.config import Parameters
from gistline_core.config.evaluation import BY_LENGTH
from gistline_core.errors import excerpt
from gistline_core.scoring.bootstrap import Scores
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED

_FEWEST_IN_A_SLICE = 5
_MOST_EXAMPLES = 3
_SHARES = {UNSUPPORTED: "have a number, date or name that their source lacks", "at_limit": "are cut off"}
"""For the metrics that are a share of the outputs, what those outputs do."""
_KEYS = [
    f"{section}.{key}"
    for section, field in Parameters.model_fields.items()
    if isinstance(field.default, BaseModel)
    for key in type(field.default).model_fields
]
_KEY = rf"\b(?:{'|'.join(map(re.escape, _KEYS))})\b"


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
            f"A teacher, which is another AI model, wrote {share}. "
            "Scores against those, such as ROUGE, measure agreement with the teacher, and not quality."
        )
    elif candidate.has_models_references:
        yield (
            "All or most of the references are outputs of the incumbent, the system that does this job today. "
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

    if not clearly_worse:
        return
    signed_score, column, value, rows = min(clearly_worse)
    worst, usual = sign * signed_score, overall[metric]
    if column == BY_LENGTH and re.fullmatch(r"[\d,–]+ words", value):
        where = f"For sources of {value} ({rows:,} rows)"
    else:
        where = f"Where {column} is {excerpt(value) if quote else '…'} ({rows:,} rows)"
    if metric in _SHARES:
        yield f"{where}, {worst:.0f}% of the outputs {_SHARES[metric]}, against {usual:.0f}% overall."
    else:
        yield f"{where}, {label(metric)} is {figure(worst)}, against {figure(usual)} overall."


def without_settings(warning: str) -> str:
    """A warning for a reader who changes no setting. It is empty if the warning is only about a setting.

    Keys in brackets are left out, and the warning ends before the first sentence that names one.
    """
    sentences = re.split(r"(?<=\.) (?=[A-Z])", re.sub(rf" \({_KEY}\)", "", warning))
    return " ".join(takewhile(lambda sentence: not re.search(_KEY, sentence), sentences))
