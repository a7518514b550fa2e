"""Times two models in turns. One timing of each cannot tell a faster model from a quieter moment."""

import time
from collections.abc import Sequence

from pydantic import BaseModel

from gistline_core.inference.predictor import Predictor

ROUNDS = 12
_TEXTS_A_ROUND = 16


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
