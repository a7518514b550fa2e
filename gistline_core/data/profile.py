"""The data's profile: what was read, what was left out and why, and how long the texts are."""

from array import array
from itertools import chain

import numpy as np
from pydantic import BaseModel

from gistline_core.data.readers import ColumnSpec, Origin, ReadingLog
from gistline_core.data.rows import Splits
from gistline_core.data.teaching import Teaching
from gistline_core.inference.llm_prompt import PLACEHOLDER, LlmPrompt

EXAMPLES = 3
EXAMPLE_CHARACTERS = 300
_WRITERS = {Origin.DATA: "by people", Origin.TEACHER: "model-written", Origin.CORRECTION: "corrected"}


class Leakage(BaseModel):
    """Training rows that were removed because validation or test has the same or nearly the same source."""

    exact: int = 0
    near: int = 0


class Corrections(BaseModel):
    """How many rows had their targets replaced by `data.corrections`, and how many rows were added."""

    replaced: int = 0
    added: int = 0


class Lengths(BaseModel):
    """The distribution of some texts' lengths, in words."""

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
    """The log of reading the data, with the sizes of the splits, the texts' lengths and some examples."""

    rows: dict[str, int] = {}
    """The number of rows in use, by split."""
    rows_before_cap: dict[str, int] = {}
    """Only for the splits that `data.max_train_rows` or `data.max_eval_rows` made smaller."""
    hashed_splits: list[str] = []
    """The splits that were not given, and so were held out from the training data."""
    leakage: Leakage | None = None
    """None when there is no training data to check."""
    corrections: Corrections | None = None
    origins: dict[str, int] = {}
    """The number of rows in use, by where their targets came from."""
    teaching: Teaching | None = None
    lengths: dict[str, Lengths] = {}
    """The lengths under the keys `source` and `target`, over the rows in use."""
    examples: list[Excerpt] = []

    def facts(self) -> list[tuple[str, str]]:
        """The profile as pairs of a label and a text, for display. A text may have several lines."""
        facts = [
            ("Files", "\n".join(self._describe_files())),
            ("Columns", "\n".join(dict.fromkeys(file.columns for file in self.files))),
            ("Rows", self._describe_rows()),
            ("Left out", "\n".join(map(str, self.left_out)) or "none"),
        ]
        if encodings := dict.fromkeys(file.encoding for file in self.files if file.encoding):
            facts.insert(1, ("Encoding", ", ".join(encodings)))
        if self.prompt:
            facts.append(("Prompt", _describe_prompt(self.prompt)))
        if self.reasoning_blocks:
            facts.append(("Reasoning", f"taken out of {self.reasoning_blocks:,} of the targets"))
        if counts := self.corrections:
            facts.append(("Corrections", f"{counts.replaced:,} targets replaced, {counts.added:,} rows added"))
        if self.origins.get(Origin.TEACHER):
            written = (f"{count:,} {_WRITERS[Origin(origin)]}" for origin, count in self.origins.items())
            facts.append(("Summaries", ", ".join(written)))
        if self.teaching:
            facts.append(("Teacher", str(self.teaching)))
        if leaks := self.leakage:
            removed = f"{leaks.exact:,} exact and {leaks.near:,} near duplicates removed from train"
            facts.append(("Leakage", removed if leaks.exact or leaks.near else "none found"))
        return facts + [(f"{side.title()} words", str(lengths)) for side, lengths in self.lengths.items()]

    def describe(self, splits: Splits, spec: ColumnSpec) -> None:
        """Adds the lengths and some examples of the rows in use, and warns if the columns look wrongly chosen."""
        source_words, target_words = array("I"), array("I")
        rows_with_longer_target = 0
        distinct_targets: set[str] = set()  # at most two, which is enough to tell that they differ
        for row in chain.from_iterable(splits[split] for split in self.rows):
            source, targets = row["source"], row["targets"]
            source_words.append(len(source.split()))
            target_words.extend(len(target.split()) for target in targets)
            if any(len(target) > len(source) for target in targets):
                rows_with_longer_target += 1
            distinct_targets.update(targets[: 2 - len(distinct_targets)])
            if len(self.examples) < EXAMPLES:
                self.examples.append(Excerpt(source=_shortened(source), targets=list(map(_shortened, targets))))

        for side, word_counts in (("source", source_words), ("target", target_words)):
            if word_counts:
                low, median, p95, high = np.percentile(word_counts, [0, 50, 95, 100], method="nearest").tolist()
                self.lengths[side] = Lengths(min=low, median=median, p95=p95, max=high)

        row_count = len(source_words)
        if len(distinct_targets) == 1 and row_count > 1:
            self.warnings.append("Every target is the same. Check data.target.")
        if spec.targets_are_shorter and (share := rows_with_longer_target / row_count) > 0.5:
            self.warnings.append(
                f"The target is longer than the source in {share:.0%} of the rows, so the columns "
                f"({self.files[0].columns}) are probably swapped. Check data.source and data.target."
            )

    def _describe_files(self) -> list[str]:
        """A line for each split, with its first file and the number of its other files."""
        names: dict[str, list[str]] = {}
        for file in self.files:
            names.setdefault(file.split, []).append(file.name)

        lines = []
        for split, (first, *others) in names.items():
            line = f"{split}: {first}"
            if others:
                line += f" and {len(others):,} more"
            lines.append(line)
        return lines

    def _describe_rows(self) -> str:
        """One line with each split's number of rows, which also says which splits were capped or made by hashing."""
        parts = []
        for split, count in self.rows.items():
            part = f"{split} {count:,}"
            if split in self.rows_before_cap:
                part += f" (capped, of {self.rows_before_cap[split]:,})"
            parts.append(part)

        counts = ", ".join(parts)
        hashed = " and ".join(self.hashed_splits)
        return f"{counts}; {hashed} held out by a hash of the source" if hashed else counts


def _describe_prompt(prompt: LlmPrompt) -> str:
    """The message with `{text}` in the text's place, and a line for the messages beside it."""
    lines = [prompt.around(PLACEHOLDER).strip()] if prompt.surrounds_text else []
    if prompt.system:
        lines.append(f"(in a message of its own) {_shortened(' '.join(prompt.system.split()))}")
    if prompt.reads_system:
        lines.append("(the system's message differs between requests, and is read as a part of the text)")
    return "\n".join(lines) or "none"


def _shortened(text: str) -> str:
    """The text, cut to `EXAMPLE_CHARACTERS` and followed by an ellipsis if it is longer."""
    return text if len(text) <= EXAMPLE_CHARACTERS else text[:EXAMPLE_CHARACTERS] + "…"
