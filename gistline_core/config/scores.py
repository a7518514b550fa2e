from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from gistline_core.config.section import Section

DEFAULT_JUDGE = "google/flan-t5-base"
BY_LENGTH = "source_length"


class ScoreSettings(Section):
    """What is measured on held-out rows."""

    metrics: list[str] = Field(default=["rouge1", "rouge2", "rougeL", "rougeLsum"], min_length=1)
    extra_metrics: list[str] = Field(default_factory=list)
    stem: bool = True
    references: Literal["best", "mean"] = "best"
    language: str | None = None
    seed: NonNegativeInt = 0
    judge: str | None = Field(default=None, min_length=1)
    judge_rows: PositiveInt | None = None
    slices: list[str] = Field(default_factory=list)

    @field_validator("judge", mode="before")
    @classmethod
    def _off_in_any_spelling(cls, judge: object) -> object:
        return None if str(judge).lower() in ("false", "none", "off") else judge

    def including(self, *metrics: str) -> "ScoreSettings":
        """A user's metric that is listed once with its file may be named by its function elsewhere."""
        every = [*self.metrics, *metrics]
        placed = {metric_name(one): one for one in every if ":" in one}
        return self.model_copy(update={"metrics": list(dict.fromkeys(placed.get(one, one) for one in every))})


class GateSettings(Section):
    """What a candidate must show to become the champion."""

    metric: str = "rougeL"
    level: float = Field(default=0.05, ge=0.001, le=0.5)
    min_gain: NonNegativeFloat = 0.0
    floors: dict[str, float] = Field(default_factory=dict)
    min_rows: int = Field(default=10, ge=2)
    max_degenerate_share: float = Field(default=0.2, ge=0, le=1)

    incumbent: str | None = None
    keep_faithful: bool = True
    max_slice_drop: NonNegativeFloat | None = None
    count_tries: bool = True

    @property
    def primary(self) -> str:
        return metric_name(self.metric)


class ReportSettings(Section):
    text: bool = True
    """Whether the report may quote the data."""
    max_rows: NonNegativeInt = 1000


def metric_name(metric: str) -> str:
    """A user's `FILE.py:FUNCTION` is known by its function's name."""
    return metric.rpartition(":")[2]
