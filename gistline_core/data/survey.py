"""Lengths and examples of the rows in use."""

from array import array

import numpy as np

from gistline_core.data.profile import Example, Lengths, Profile
from gistline_core.data.reading import Row
from gistline_core.data.shape import Shape

EXAMPLES = 3
EXAMPLE_CHARACTERS = 300


class Survey:
    def __init__(self) -> None:
        self._words = {"source": array("I"), "target": array("I")}
        self._longer_targets = 0
        self._examples: list[Example] = []

    def add(self, row: Row) -> None:
        self._words["source"].append(len(row.source.split()))
        self._words["target"].extend(len(target.split()) for target in row.targets)
        self._longer_targets += any(len(target) > len(row.source) for target in row.targets)
        if len(self._examples) < EXAMPLES:
            self._examples.append(Example(source=_start(row.source), targets=list(map(_start, row.targets))))

    def report(self, shape: Shape, profile: Profile) -> None:
        profile.examples = self._examples
        for side, words in self._words.items():
            if words:
                low, median, p95, high = np.percentile(words, [0, 50, 95, 100], method="nearest").tolist()
                profile.lengths[side] = Lengths(min=low, median=median, p95=p95, max=high)
        share = self._longer_targets / len(self._words["source"])
        if shape.targets_are_shorter and share > 0.5:
            profile.warnings.append(
                f"The target is longer than the source in {share:.0%} of the rows, so the columns "
                f"({profile.files[0].columns}) are probably swapped. Check data.source and data.target."
            )


def _start(text: str) -> str:
    return text if len(text) <= EXAMPLE_CHARACTERS else text[:EXAMPLE_CHARACTERS] + "…"
