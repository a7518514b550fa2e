"""The log of a reading: which files and columns were used, and which rows were not."""

from pydantic import BaseModel, Field

from gistline_core.config import DataSettings
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.preprocessing import preprocessor
from gistline_core.inference.records import Inputs
from gistline_core.messages import log

FIRST_LINES = 5
MANY_LEFT_OUT = 0.1
"""Where a larger share of the rows is left out, there is a warning."""


class FileUse(BaseModel):
    """One table that was read: its split, the chosen columns and its number of usable rows."""

    split: str
    """`unsplit` for a lone file."""
    name: str
    source: str
    targets: list[str]
    rows: int = 0
    encoding: str | None = None

    @property
    def columns(self) -> str:
        """The chosen columns for display, such as `text → summary`."""
        return f"{self.source} → {', '.join(self.targets)}" if self.targets else self.source


class LeftOut(BaseModel):
    """The rows of one file that were left out for one reason."""

    reason: str
    file: str
    count: int = 0
    first_lines: list[int] = []

    def __str__(self) -> str:
        lines = ", ".join(map(str, self.first_lines))
        if self.count > len(self.first_lines):
            lines += ", …"
        noun = "lines" if self.count > 1 else "line"
        return f"{self.count:,} × {self.reason} ({self.file}, {noun} {lines})"


class ReadingLog(BaseModel):
    """The files that were read, the rows that were left out, and the warnings."""

    files: list[FileUse] = []
    left_out: list[LeftOut] = []
    warnings: list[str] = []
    """They may name files, sheets and columns, but never quote a cell: `report.text=false` leaves them in."""
    reasoning_blocks: int = 0
    """How many blocks such as `<think>…</think>` were taken out of targets."""
    inputs: Inputs | None = None
    """How the first file's sources were made."""
    prompt: LlmPrompt | None = None
    """The prompt that was taken off the sources."""
    separator: str | None = Field(default=None, exclude=True)
    """What stands between the cells of the first delimited file."""

    def keep_prompt(self, prompt: LlmPrompt, settings: DataSettings) -> None:
        """Stores the prompt of the first table, or the first that has one, without what `data.preprocess` masks."""
        if (prompt.reads_system or not prompt.is_empty) and not (self.prompt and self.files):
            self.prompt = prompt.masked(preprocessor(settings.preprocess))

    def leave_out(self, reason: str, file: str, line: int) -> None:
        """Counts one row as left out."""
        entry = self._entry_for(reason, file)
        entry.count += 1
        if len(entry.first_lines) < FIRST_LINES:
            entry.first_lines.append(line)

    def show_problems(self) -> None:
        """Logs each warning once, and the lines that were skipped."""
        for warning in dict.fromkeys(self.warnings):
            log.warning(warning)
        for lines in self.left_out:
            log.info(f"Skipping lines that are not rows: {lines}")

    def _entry_for(self, reason: str, file: str) -> LeftOut:
        """The entry for a reason and a file. A missing one is added."""
        for entry in reversed(self.left_out):
            if entry.reason == reason and entry.file == file:
                return entry
        self.left_out.append(LeftOut(reason=reason, file=file))
        return self.left_out[-1]
