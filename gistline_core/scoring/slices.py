"""Scores for groups of rows: by the value in a column, or by the length of the source."""

import json
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from gistline_core.config.settings import BY_LENGTH
from gistline_core.inference.records import cell_at
from gistline_core.scoring.bootstrap import Scores, estimate
from gistline_core.scoring.evaluation import Evaluation

MOST_VALUES = 50
OTHERS, EMPTY = "(other values)", "(empty)"
Groups = dict[str, NDArray[np.bool_]]


def groups_of(evaluation: Evaluation, column: str) -> Groups:
    """The largest first, or for lengths the shortest."""
    if column == BY_LENGTH and not any(BY_LENGTH in cells for cells in evaluation.columns):
        words = np.array([len(row["source"].split()) for row in evaluation.predictions()])
        quarters = np.searchsorted(np.quantile(words, [0.25, 0.5, 0.75]), words)
        found = (quarters == quarter for quarter in np.unique(quarters))
        return {f"{words[rows].min():,}–{words[rows].max():,} words": rows for rows in found}
    cells = (cell_at(row, column) for row in evaluation.columns)
    values = [EMPTY if cell in (None, "") else cell if isinstance(cell, str) else json.dumps(cell) for cell in cells]
    groups = {
        value: np.array([one == value for one in values]) for value, _ in Counter(values).most_common(MOST_VALUES)
    }
    rest = ~np.any(list(groups.values()), axis=0)
    return groups | ({OTHERS: rest} if rest.any() else {})


def sliced(evaluation: Evaluation, groups: Groups, seed: int = 0) -> dict[str, Scores]:
    statistics = {name: evaluation.statistics(name) for name in evaluation.metrics}
    return {
        value: Scores(
            rows=int(rows.sum()),
            scores=estimate({name: one[rows] for name, one in statistics.items() if one.measured[rows].any()}, seed),
        )
        for value, rows in groups.items()
    }
