from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from gistline_core.config.section import Section


class ScoreSettings(Section):
    """What is measured on held-out rows."""

    metrics: list[str] = Field(default=["rouge1", "rouge2", "rougeL", "rougeLsum"], min_length=1)
    extra_metrics: list[str] = Field(default_factory=list)
    stem: bool = True
    references: Literal["best", "mean"] = "best"
    language: str | None = None
    seed: NonNegativeInt = 0

    def including(self, *metrics: str) -> "ScoreSettings":
        return self.model_copy(update={"metrics": list(dict.fromkeys([*self.metrics, *metrics]))})


class GateSettings(Section):
    """What a candidate must show to become the champion."""

    metric: str = "rougeL"
    level: float = Field(default=0.05, ge=0.001, le=0.5)
    min_gain: NonNegativeFloat = 0.0
    floors: dict[str, float] = Field(default_factory=dict)
    min_rows: int = Field(default=10, ge=2)
    max_degenerate_share: float = Field(default=0.2, ge=0, le=1)
