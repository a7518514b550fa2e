"""What a system answered for some rows, before any scoring."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import BaseModel

from gistline_core.inference.outputs import OutputProblems


class Prediction(BaseModel):
    source: str = ""
    references: list[str]
    """The original texts: decoded labels would be cut to the length limit."""
    text: str
    columns: dict[str, Any] = {}
    """The row's cells but for its targets."""
    seen: bool = False
    """Whether the system was trained on this row."""
    absent: bool = False
    """The system gave no output for it, so it is not scored."""
    counts: dict[str, float] = {}
    """What only the model can tell, such as how many tokens it wrote."""

    @property
    def other_columns(self) -> dict[str, Any]:
        return {name: cell for name, cell in self.columns.items() if cell != self.source}


class Predictions(BaseModel):
    rows: list[Prediction]
    model: str | None = None
    """Its fingerprint."""
    method: dict[str, str] = {}
    """The engine, device and precision, or the number of lead sentences."""
    masking: str = ""
    """For masked-LM: scores can be compared only where this is the same."""
    seconds: float = 0.0
    problems: OutputProblems = OutputProblems()

    @classmethod
    def of(cls, texts: Iterable[str], references: Iterable[Sequence[str]]) -> Self:
        pairs = zip(texts, references, strict=True)
        return cls(rows=[Prediction(text=text, references=list(several)) for text, several in pairs])

    def counts(self, name: str) -> list[float]:
        return [row.counts.get(name, 0) for row in self.rows]
