"""Scores for groups of rows: by the value in a column, or by the length of the source."""

import json
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from gistline_core.config.evaluation import BY_LENGTH
from gistline_core.inference.records import cell_at
from gistline_core.scoring.bootstrap import Scores, estimate
from gistline_core.scoring.evaluation import Evaluation

MOST_VALUES = 50
OTHERS = "(other values)"
EMPTY = "(empty)"

Groups = dict[str, NDArray[np.bool_]]
"""For each group's label, a mask of its rows."""


def groups_of(evaluation: Evaluation, column: str) -> Groups:
    """A mask of the rows for each value of a column, the most frequent value first.

    Values beyond the first `MOST_VALUES` share one last group. `BY_LENGTH` gives the quartiles of the sources' lengths,
    unless the data has a column of that name.
    """
    if column == BY_LENGTH and not any(BY_LENGTH in cells for cells in evaluation.columns):
        return _length_quartiles(evaluation)

    labels = [_group_label(cell_at(cells, column)) for cells in evaluation.columns]
    groups: Groups = {}
    for group_label, _ in Counter(labels).most_common(MOST_VALUES):
        groups[group_label] = np.array([label == group_label for label in labels])
    rest = ~np.any(list(groups.values()), axis=0)
    if rest.any():
        groups[OTHERS] = rest
    return groups


def _length_quartiles(evaluation: Evaluation) -> Groups:
    """A mask of the rows for each quartile of source length, shortest first, with a label such as `12–80 words`."""
    word_counts = np.array([len(row["source"].split()) for row in evaluation.predictions()])
    quartiles = np.searchsorted(np.quantile(word_counts, [0.25, 0.5, 0.75]), word_counts)
    masks = (quartiles == quartile for quartile in np.unique(quartiles))
    return {f"{word_counts[mask].min():,}–{word_counts[mask].max():,} words": mask for mask in masks}


def _group_label(cell: object) -> str:
    """The label of a cell's group: its text, its JSON if it is not text, or `EMPTY`."""
    if cell in (None, ""):
        return EMPTY
    return cell if isinstance(cell, str) else json.dumps(cell)


def scores_by_group(evaluation: Evaluation, groups: Groups, seed: int = 0) -> dict[str, Scores]:
    """Each group's scores with their intervals. A group has no score in a metric that measured none of its rows."""
    by_metric = {name: evaluation.statistics(name) for name in evaluation.metrics}
    scores = {}
    for label, mask in groups.items():
        measured = {name: statistics[mask] for name, statistics in by_metric.items() if statistics.measured[mask].any()}
        scores[label] = Scores(rows=int(mask.sum()), scores=estimate(measured, seed))
    return scores
