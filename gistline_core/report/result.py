"""What a pipeline run returns, and prints with `--json`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fsspec
from pydantic import BaseModel, ConfigDict

from gistline_core.errors import InputError
from gistline_core.monitoring.drift import Drift
from gistline_core.promotion.decision import Decision
from gistline_core.promotion.verdict import AnyCheck, Reviewed
from gistline_core.report.templating import render
from gistline_core.scoring.bootstrap import PairedTest, Score
from gistline_core.scoring.judge_trial import WrongShare
from gistline_core.search.trials import Search
from gistline_core.training.budget import TimePlan

if TYPE_CHECKING:
    from pandas import DataFrame

_BASELINE_TITLES = {"lead": "Lead sentences", "base": "Untuned", "incumbent": "Incumbent", "champion": "Champion"}


class Sample(BaseModel):
    """One test row with the model's output, as an example."""

    source: str
    target: str
    """Of several references, the closest to the output."""
    prediction: str
    withheld: bool = False
    """Whether the guard keeps this output from readers."""


class Outcome(BaseModel):
    """What came of testing a model: the part that the results of a run and of a comparison share."""

    reason: str | None = None
    """The verdict in a sentence."""
    truth: str | None = None
    """In plain words, about how many summaries are wrong, or why that is not known."""
    wrong: WrongShare | None = None
    """That estimate. None where the judge cannot tell."""
    checks: list[AnyCheck] = []
    comparison: PairedTest | None = None
    slices: dict[str, dict[str, dict[str, int | float]]] = {}
    """For each column and each of its values: the number of rows, and each metric."""
    warnings: list[str] = []
    next_step: str | None = None
    """What to do now, in plain words."""


class RunHeading(BaseModel):
    """Which run this was, and what became of its model. These fields open a run's JSON."""

    run_id: str
    name: str | None = None
    version: int | None = None
    champion: int | None = None
    """The version in use once this run had ended."""
    promoted: bool = False


class RunResult(Outcome, RunHeading):
    """What a pipeline run returns. Fields that do not apply to a pipeline are None or empty."""

    model_config = ConfigDict(protected_namespaces=())

    metrics: dict[str, float] = {}
    scores: dict[str, Score] = {}
    """The metrics again, each with its interval and signature."""
    baselines: dict[str, dict[str, float]] = {}
    starting_model: str | None = None
    """The model that the training started from, if gistline had trained that one too."""
    references: dict[str, float] = {}
    """How the references themselves fare against their sources."""
    decision: Decision | None = None
    """Whether the model can replace the LLM that does its job. None where the data shows no LLM."""
    drift: Drift | None = None
    next_command: str | None = None
    """The command for `next_step`, without the program's name. None if that step has none."""
    advice: list[str] = []
    plan: TimePlan | None = None
    """What a run with a time budget chose."""
    search: Search | None = None
    rows: dict[str, int] = {}
    train: dict[str, int | float | str | bool | None] = {}
    steps: dict[str, str] = {}
    samples: list[Sample] = []
    model_dir: str | None = None
    report: str | None = None
    predictions: str | None = None

    @property
    def model(self) -> str:
        """The run's model as `NAME@N`, or its name alone if it has no version."""
        return f"{self.name}@{self.version}" if self.version else str(self.name)

    @property
    def waits(self) -> bool:
        """Whether only people's votes are missing for a promotion."""
        failed = [check for check in self.checks if not check.passed]
        return bool(failed) and all(isinstance(check, Reviewed) and check.waiting for check in failed)

    @property
    def headline(self) -> str:
        """A title that says what became of the model, such as `support@2 is now the champion`.

        It is only the model's name for a run that made no decision on promotion.
        """
        if self.drift or not self.reason:
            return self.model
        if self.promoted:
            return f"{self.model} is now the champion"
        if self.waits:
            return f"{self.model} waits for people's review"
        return "Nothing new" if self.version == self.champion else f"{self.model} was not promoted"

    @property
    def systems(self) -> dict[str, dict[str, float]]:
        """The scores of each system that was tested, by its display title. This run's model is the last."""
        titles = _BASELINE_TITLES | ({"base": "Starting model"} if self.starting_model else {})
        baselines = {title: self.baselines[key] for key, title in titles.items() if key in self.baselines}
        own_title = "Tuned" if self.reason else "Model"
        systems = {"References": self.references, **baselines, own_title: self.metrics}
        return {title: scores for title, scores in systems.items() if scores}

    def to_dataframe(self) -> "DataFrame":
        """The run's `predictions` file as a pandas DataFrame. Raises `InputError` if the run has no such file."""
        import pandas as pd

        if not self.predictions:
            raise InputError("This run has no predictions.")
        with fsspec.open(self.predictions, expand=False) as file:
            match Path(self.predictions).suffix.lower():
                case ".parquet":
                    return pd.read_parquet(file)
                case ".csv":
                    return pd.read_csv(file, dtype=str, keep_default_na=False)
                case _:
                    return pd.DataFrame(map(json.loads, file))

    def _repr_html_(self) -> str:
        """The HTML score card that a notebook shows for this result."""
        return score_card(self.headline, self, self.systems, self.report or self.predictions)


class CompareResult(Outcome):
    """What a comparison of two models returns. In `comparison`, `ours` is the second."""

    models: list[str]
    metrics: list[dict[str, float]]
    """Each model's scores, in the order of `models`."""
    settings: dict[str, Any] | None
    """The settings that differ, each with its two values."""
    report: str

    def _repr_html_(self) -> str:
        """The HTML score card that a notebook shows for this result."""
        systems = dict(zip(self.models, self.metrics, strict=True))
        return score_card(self.models[1], self, systems, self.report)


def score_card(title: str, outcome: Outcome, systems: dict[str, dict[str, float]], file: str | None) -> str:
    """The HTML that a notebook shows for a result: its title, outcome, table of scores and file path."""
    return render("score_card.html.jinja", title=title, outcome=outcome, systems=systems, file=file)
