"""What was read, what was left out and why: the log that comes with the rows."""

from array import array

import numpy as np
from pydantic import BaseModel

from gistline_core.data.readers import ColumnSpec, ReadingLog
from gistline_core.data.rows import Splits

EXAMPLES = 3
EXAMPLE_CHARACTERS = 300


class Leakage(BaseModel):
    """Training rows that were removed because validation or test has the same or nearly the same source."""

    exact: int = 0
    near: int = 0


class Corrections(BaseModel):
    replaced: int = 0
    added: int = 0


class Lengths(BaseModel):
    """In words."""

    min: int
    median: int
    p95: int
    max: int

    def __str__(self) -> str:
        return f"median {self.median:,}, 95% up to {self.p95:,}, range {self.min:,}–{self.max:,}"


class Excerpt(BaseModel):
    """The beginning of a row's texts."""

    source: str
    targets: list[str]


class Profile(ReadingLog):
    rows: dict[str, int] = {}
    rows_before_cap: dict[str, int] = {}
    """Only for the splits that `data.max_train_rows` or `data.max_eval_rows` made smaller."""
    hashed_splits: list[str] = []
    """The splits that were not given, and so were held out from the training data."""
    leakage: Leakage | None = None
    """None when there is no training data to check."""
    corrections: Corrections | None = None
    lengths: dict[str, Lengths] = {}
    """Of `source` and `target`, over the rows in use."""
    examples: list[Excerpt] = []

    def facts(self) -> list[tuple[str, str]]:
        """Labelled texts for people. A text may have several lines."""
        facts = [
            ("Files", "\n".join(self._files())),
            ("Columns", "\n".join(dict.fromkeys(file.columns for file in self.files))),
            ("Rows", self._rows()),
            ("Left out", "\n".join(map(str, self.left_out)) or "none"),
        ]
        if encodings := dict.fromkeys(file.encoding for file in self.files if file.encoding):
            facts.insert(1, ("Encoding", ", ".join(encodings)))
        if fixed := self.corrections:
            facts.append(("Corrections", f"{fixed.replaced:,} targets replaced, {fixed.added:,} rows added"))
        if leaks := self.leakage:
            removed = f"{leaks.exact:,} exact and {leaks.near:,} near duplicates removed from train"
            facts.append(("Leakage", removed if leaks.exact or leaks.near else "none found"))
        return facts + [(f"{side.title()} words", str(lengths)) for side, lengths in self.lengths.items()]

    def describe(self, splits: Splits, spec: ColumnSpec) -> None:
        """Adds the lengths and some examples of the rows in use."""
        words, longer_targets = {"source": array("I"), "target": array("I")}, 0
        some_targets: set[str] = set()
        for row in (row for split in self.rows for row in splits[split]):
            source, targets = row["source"], row["targets"]
            words["source"].append(len(source.split()))
            words["target"].extend(len(target.split()) for target in targets)
            longer_targets += any(len(target) > len(source) for target in targets)
            some_targets.update(targets[: 2 - len(some_targets)])
            if len(self.examples) < EXAMPLES:
                self.examples.append(Excerpt(source=_start(source), targets=list(map(_start, targets))))
        for side in filter(words.get, words):
            low, median, p95, high = np.percentile(words[side], [0, 50, 95, 100], method="nearest").tolist()
            self.lengths[side] = Lengths(min=low, median=median, p95=p95, max=high)
        if len(some_targets) == 1 < len(words["source"]):
            self.warnings.append("Every target is the same. Check data.target.")
        if spec.targets_are_shorter and (share := longer_targets / len(words["source"])) > 0.5:
            self.warnings.append(
                f"The target is longer than the source in {share:.0%} of the rows, so the columns "
                f"({self.files[0].columns}) are probably swapped. Check data.source and data.target."
            )

    def _files(self) -> list[str]:
        names: dict[str, list[str]] = {}
        for file in self.files:
            names.setdefault(file.split, []).append(file.name)
        return [
            f"{split}: {first}" + (f" and {len(more):,} more" if more else "")
            for split, (first, *more) in names.items()
        ]

    def _rows(self) -> str:
        counts = ", ".join(
            f"{split} {count:,}"
            + (f" (capped, of {self.rows_before_cap[split]:,})" if split in self.rows_before_cap else "")
            for split, count in self.rows.items()
        )
        hashed = " and ".join(self.hashed_splits)
        return f"{counts}; {hashed} held out by a hash of the source" if hashed else counts


def _start(text: str) -> str:
    return text if len(text) <= EXAMPLE_CHARACTERS else text[:EXAMPLE_CHARACTERS] + "…"
