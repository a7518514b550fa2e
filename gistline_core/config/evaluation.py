"""The settings for scoring a model, for its promotion, and for its report."""

import math
from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from gistline_core.config.section import Section
from gistline_core.errors import InputError
from gistline_core.inference.manifest import DEFAULT_JUDGE

JUDGE_KEY_VARIABLE = "GISTLINE_JUDGE_KEY"
JUDGE_ROWS = 40
JUDGE_ROWS_AGAINST_CHAMPION = 200
_MAX_ERROR = 0.2
BY_LENGTH = "source_length"
"""The name of the built-in slice, which groups rows by the length of their sources."""


class ScoreSettings(Section):
    """What is measured on held-out rows."""

    metrics: list[str] = Field(default=["rouge1", "rouge2", "rougeL", "rougeLsum"], min_length=1)
    extra_metrics: list[str] = Field(default_factory=list)
    stem: bool = True
    references: Literal["best", "mean"] = "best"
    language: str | None = None
    seed: NonNegativeInt = 0
    judge: str | None = Field(default=DEFAULT_JUDGE, min_length=1)
    """A hub id, a folder, or the base URL of an OpenAI-compatible endpoint. None turns the judge off."""
    judge_model: str | None = Field(default=None, min_length=1)
    """The name of the endpoint's model."""
    judge_rows: PositiveInt | Literal["auto"] | None = "auto"
    """None: all rows. `auto`: `JUDGE_ROWS`, and `JUDGE_ROWS_AGAINST_CHAMPION` where a champion is at stake."""
    slices: list[str] = Field(default_factory=list)

    @field_validator("judge", mode="before")
    @classmethod
    def _off_in_any_spelling(cls, judge: object) -> object:
        """None for `false`, `none` or `off` in any case, and else the judge's name unchanged."""
        return None if str(judge).lower() in ("false", "none", "off") else judge

    @property
    def judge_is_endpoint(self) -> bool:
        """Whether the judge is an endpoint, to which the texts are sent."""
        return str(self.judge).lower().startswith(("http://", "https://"))

    def check_judge_address(self) -> None:
        """Raises InputError if the judge's address has a password or a query, since it is stored with each score."""
        url = str(self.judge)
        if self.judge_is_endpoint and ("@" in url.split("/")[2] or "?" in url):
            raise InputError(
                f"Give the judge's base URL with no password or query, and put the key in {JUDGE_KEY_VARIABLE}."
            )

    def including(self, *metrics: str) -> "ScoreSettings":
        """A copy of the settings whose `metrics` also has these metrics, each listed once.

        A user's metric that is given once as `FILE.py:FUNCTION` may be named by its function alone elsewhere.
        """
        wanted = [*self.metrics, *metrics]
        with_file = {metric_name(metric): metric for metric in wanted if ":" in metric}
        unique = dict.fromkeys(with_file.get(metric, metric) for metric in wanted)
        return self.model_copy(update={"metrics": list(unique)})


class GateSettings(Section):
    """What a candidate must show to become the champion."""

    metric: str = "rougeL"
    level: float = Field(default=0.05, ge=0.001, le=0.5)
    min_gain: NonNegativeFloat = 0.0
    max_loss_if_truer: float | None = Field(default=0.05, gt=0, lt=1)
    """The share of the champion's score that a clearly truer model may lose. None: only a gain promotes."""
    floors: dict[str, float] = Field(default_factory=dict)
    min_rows: int = Field(default=10, ge=2)
    max_degenerate_share: float = Field(default=0.2, ge=0, le=1)

    incumbent: str | None = None
    margin: NonNegativeFloat | None = None
    """How many points a model may lose against the incumbent, and still be good enough."""
    keep_faithful: bool = True
    max_slice_drop: NonNegativeFloat | None = None
    count_tries: bool = True

    review_votes: PositiveInt | None = None
    """How many of its summaries people must judge before a model is promoted. None: no review is required."""
    max_error: float | None = Field(default=None, ge=0.001, lt=1)
    """The share of wrong summaries that those votes must rule out. None: `_MAX_ERROR`."""

    @model_validator(mode="after")
    def _review_can_pass(self) -> Self:
        """Refuses a limit without votes, and a number of votes that is too small even if all say "right"."""
        fewest = math.ceil(math.log(self.level) / math.log1p(-self.error_limit))
        if self.max_error and not self.review_votes:
            raise ValueError(f"max_error applies only to a review, so also set review_votes to {fewest:,} or more")
        if self.review_votes and self.review_votes < fewest:
            raise ValueError(
                f"review_votes is too small to show that under {100 * self.error_limit:g}% of the summaries are wrong. "
                f"That takes {fewest:,} votes if no summary is wrong, and more if some are. "
                "Raise review_votes or max_error"
            )
        return self

    @property
    def error_limit(self) -> float:
        """`max_error`, or its default."""
        return self.max_error or _MAX_ERROR

    @property
    def primary(self) -> str:
        """The name of the gate's metric, without the file of a user's metric."""
        return metric_name(self.metric)


class ReportSettings(Section):
    """What the report shows of the data."""

    text: bool = True
    """Whether the report may quote the data. Unless it is set, a run that uses a version follows that version's."""
    max_rows: NonNegativeInt = 1000


def metric_name(metric: str) -> str:
    """The name by which a metric is known: `FUNCTION` for a user's `FILE.py:FUNCTION`, and else the name as given."""
    return metric.rpartition(":")[2]
