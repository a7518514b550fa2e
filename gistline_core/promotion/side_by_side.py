"""A model and an LLM side by side, on the same rows: their probable errors, length, time and cost."""

import math
from statistics import mean, median
from typing import Any

from pydantic import BaseModel

from gistline_core.config.cost import CostSettings
from gistline_core.data.readers.origin import COMPLETION_TOKENS, PROMPT_TOKENS, SECONDS
from gistline_core.promotion.pair import Pair
from gistline_core.promotion.truer import RERANKED_BY
from gistline_core.scoring.metrics.descriptive import COPIED, WORDS
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED

ANSWERS = 1000
"""How many answers a cost is given for."""
_SECONDS_AN_HOUR = 3600


class Side(BaseModel):
    """What is known of one system. None means that it is not known."""

    doubtful: float | None = None
    """The percentage of summaries to which the judge or the rules object, among those that the judge read."""
    unsupported: float
    copied: float
    gen_words: float
    seconds: float | None = None
    """The time for one answer."""
    cost_of_1000: float | None = None


class ModelSide(Side):
    """The model's side. Its time and its cost include the judge's."""

    judge_seconds: float | None = None
    """The judge's part of `seconds`. None if no judge was timed, or if the model reranks and so has its own."""
    timed_alone: bool = False
    """Whether answers were timed one by one. If not, `seconds` is one answer's share of a batch."""
    seconds_in_batches: float | None = None
    """One answer's share of a batch, from which the cost follows."""


class LlmSide(Side):
    """The LLM's side, with the mean tokens of an answer."""

    name: str
    """What the decision's sentences call the LLM."""
    prompt_tokens: float | None = None
    completion_tokens: float | None = None


def model_side(pair: Pair, prices: CostSettings) -> ModelSide:
    """The side of the pair's candidate. Its cost is that of a machine which is never idle."""
    side = ModelSide(**_scores(pair, 0))
    record = pair.candidate.summary
    if not record.time_in_batches:
        return side

    in_batches, one_answer = record.time_in_batches, record.time_alone or record.time_in_batches
    if RERANKED_BY in record.method:
        in_batches, one_answer = (time.model_copy(update={"judge": None}) for time in (in_batches, one_answer))
    side.seconds, side.judge_seconds = one_answer.total, one_answer.judge
    side.timed_alone = record.time_alone is not None
    side.seconds_in_batches = in_batches.total
    if prices.machine_hour is not None:
        side.cost_of_1000 = ANSWERS * in_batches.total * prices.machine_hour / _SECONDS_AN_HOUR
    return side


def llm_side(name: str, pair: Pair, usage: list[dict[str, Any]], prices: CostSettings) -> LlmSide:
    """The side of the pair's rival. `usage` has the cells of the rows that may say what its answers took."""
    side = LlmSide(name=name, **_scores(pair, 1))
    if seconds := _numbers(usage, SECONDS):
        side.seconds = median(seconds)

    read, written = _numbers(usage, PROMPT_TOKENS), _numbers(usage, COMPLETION_TOKENS)
    if read and written:
        side.prompt_tokens, side.completion_tokens = mean(read), mean(written)
        side.cost_of_1000 = prices.of_tokens(ANSWERS * mean(read), ANSWERS * mean(written))
    return side


def _scores(pair: Pair, which: int) -> dict[str, Any]:
    """The scores of the pair's candidate (0) or its rival (1), by their fields in `Side`."""
    fields = {"unsupported": UNSUPPORTED, "copied": COPIED, "gen_words": WORDS}
    scores = {field: pair.statistics(metric)[which].score for field, metric in fields.items()}
    if (doubts := pair.doubts()) and len(doubts[which].rows):
        scores["doubtful"] = doubts[which].score
    return scores


def _numbers(rows: list[dict[str, Any]], column: str) -> list[float]:
    """The positive numbers in a column, whose cells may be texts. Exports write 0 for what they did not record."""
    numbers = []
    for cells in rows:
        try:
            number = float(cells.get(column, ""))
        except (TypeError, ValueError):
            continue
        if 0 < number < math.inf:
            numbers.append(number)
    return numbers
