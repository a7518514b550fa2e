"""The log of a reading: which files and columns were used, and which rows were not."""

from pydantic import BaseModel

from gistline_core.inference.records import Inputs

FIRST_LINES = 5


class FileUse(BaseModel):
    split: str
    """`unsplit` for a lone file."""
    name: str
    source: str
    targets: list[str]
    rows: int = 0
    encoding: str | None = None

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


class ReadingLog(BaseModel):
    files: list[FileUse] = []
    left_out: list[LeftOut] = []
    warnings: list[str] = []
    inputs: Inputs | None = None
    """How the first file's sources were made."""

    def leave_out(self, reason: str, file: str, line: int) -> None:
        entry = next((e for e in reversed(self.left_out) if e.reason == reason and e.file == file), None)
        if entry is None:
            self.left_out.append(entry := LeftOut(reason=reason, file=file))
        entry.count += 1
        if len(entry.first_lines) < FIRST_LINES:
            entry.first_lines.append(line)
