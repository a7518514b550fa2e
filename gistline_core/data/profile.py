"""What was read, what was left out and why: the account that comes with the rows."""

from pydantic import BaseModel

FIRST_LINES = 5


class FileUse(BaseModel):
    split: str
    """`unsplit` for a lone file."""
    name: str
    source: str
    targets: list[str]
    rows: int = 0

    @property
    def columns(self) -> str:
        return f"{self.source} → {', '.join(self.targets)}" if self.targets else self.source


class LeftOut(BaseModel):
    reason: str
    file: str
    count: int = 0
    first_lines: list[int] = []

    def __str__(self) -> str:
        lines = ", ".join(map(str, self.first_lines)) + (", …" if self.count > len(self.first_lines) else "")
        return f"{self.count:,} × {self.reason} ({self.file}, line{'s' * (self.count > 1)} {lines})"


class Leakage(BaseModel):
    """Training rows that were removed because validation or test has the same or nearly the same source."""

    exact: int = 0
    near: int = 0


class Lengths(BaseModel):
    """In words."""

    min: int
    median: int
    p95: int
    max: int

    def __str__(self) -> str:
        return f"median {self.median:,}, 95% up to {self.p95:,}, range {self.min:,}–{self.max:,}"


class Example(BaseModel):
    """The beginning of a row's texts."""

    source: str
    targets: list[str]


class Profile(BaseModel):
    rows: dict[str, int] = {}
    rows_before_cap: dict[str, int] = {}
    """Only for the splits that `data.max_train_rows` or `data.max_eval_rows` made smaller."""
    hashed_splits: list[str] = []
    """The splits that were not given, and so were held out from the training data."""
    files: list[FileUse] = []
    left_out: list[LeftOut] = []
    leakage: Leakage | None = None
    """None when there is no training data to check."""
    lengths: dict[str, Lengths] = {}
    """Of `source` and `target`, over the rows in use."""
    examples: list[Example] = []
    warnings: list[str] = []

    def leave_out(self, reason: str, file: str, line: int) -> None:
        entry = next((e for e in reversed(self.left_out) if e.reason == reason and e.file == file), None)
        if entry is None:
            self.left_out.append(entry := LeftOut(reason=reason, file=file))
        entry.count += 1
        if len(entry.first_lines) < FIRST_LINES:
            entry.first_lines.append(line)

    def facts(self) -> list[tuple[str, str]]:
        """Labelled texts for people. A text may have several lines."""
        facts = [
            ("Files", "\n".join(self._files())),
            ("Columns", "\n".join(dict.fromkeys(file.columns for file in self.files))),
            ("Rows", self._rows()),
            ("Left out", "\n".join(map(str, self.left_out)) or "none"),
        ]
        if leaks := self.leakage:
            removed = f"{leaks.exact:,} exact and {leaks.near:,} near duplicates removed from train"
            facts.append(("Leakage", removed if leaks.exact or leaks.near else "none found"))
        return facts + [(f"{side.title()} words", str(lengths)) for side, lengths in self.lengths.items()]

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
