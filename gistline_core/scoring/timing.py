"""Times a model on single texts, or two models in alternation, so that the machine's changing load affects both."""

import time
from collections.abc import Sequence
from statistics import median

from pydantic import BaseModel

from gistline_core.data.readers.origin import SECONDS, TEACHER_SUMMARY, WRITTEN_BY, Origin
from gistline_core.inference.faithfulness.judge import Judge
from gistline_core.inference.predictor import Predictor
from gistline_core.scoring.predictions import Prediction

ROUNDS = 12
_TEXTS_A_ROUND = 16

SECONDS_ALONE = "seconds_alone"
"""The count of a prediction that holds the time which its source took when it was run alone."""
_LENGTH_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)  # of the sources that are run alone


class AnswerTime(BaseModel):
    """The seconds that a model takes to write one answer, and that the judge takes to read it."""

    model: float
    judge: float | None = None

    @property
    def total(self) -> float:
        """The seconds of both together."""
        return self.model + (self.judge or 0)


class Timings(BaseModel):
    """The seconds a row that a candidate and its rival took in each round."""

    ours: list[float]
    theirs: list[float]


def time_in_turns(ours: Predictor, our_texts: Sequence[str], theirs: Predictor, their_texts: Sequence[str]) -> Timings:
    """Both models' timings, each on its own sources for the same rows. Every round takes the next few rows."""
    timings = Timings(ours=[], theirs=[])
    turns = [(ours, our_texts, timings.ours), (theirs, their_texts, timings.theirs)]
    for predictor, texts, _ in turns:
        predictor.run(texts[:_TEXTS_A_ROUND])  # a first call also warms the engine up

    for number in range(ROUNDS):
        rows = range(number * _TEXTS_A_ROUND, (number + 1) * _TEXTS_A_ROUND)
        for predictor, texts, seconds in turns:
            start = time.perf_counter()
            predictor.run([texts[row % len(texts)] for row in rows])
            seconds.append((time.perf_counter() - start) / _TEXTS_A_ROUND)
        turns.reverse()  # so that neither gains from going first
    return timings


def is_beside_an_llm(rows: Sequence[Prediction]) -> bool:
    """Whether the rows have a teacher's texts or an LLM's times, beside which a model's time will be shown."""
    return any(
        row.columns.get(WRITTEN_BY) == Origin.TEACHER or row.columns.get(TEACHER_SUMMARY) or row.columns.get(SECONDS)
        for row in rows
    )


def time_alone(predictor: Predictor, rows: Sequence[Prediction]) -> None:
    """Runs a few rows of different lengths again, one at a time, and gives each its `SECONDS_ALONE`."""
    by_length = sorted(rows, key=lambda row: len(row.source))
    for index in {int(quantile * len(rows)) for quantile in _LENGTH_QUANTILES}:
        start = time.perf_counter()
        predictor.run([by_length[index].source])
        by_length[index].counts[SECONDS_ALONE] = time.perf_counter() - start


def median_time_alone(rows: Sequence[Prediction], judge: Judge | None) -> AnswerTime:
    """The median time for one of these rows, which were run alone. The judge reads them now, one at a time."""
    answer_time = AnswerTime(model=median(row.counts[SECONDS_ALONE] for row in rows))
    if judge:
        seconds = []
        for row in rows:
            start = time.perf_counter()
            judge.findings([row.source], [row.text])
            seconds.append(time.perf_counter() - start)
        answer_time.judge = median(seconds)
    return answer_time
