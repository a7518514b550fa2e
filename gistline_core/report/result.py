"""What a pipeline run returns, and prints with `--json`."""

from pydantic import BaseModel, ConfigDict

from gistline_core.scoring.bootstrap import PairedTest, Score
from gistline_core.scoring.drift import Drift
from gistline_core.training.search.trials import Search


class Sample(BaseModel):
    source: str
    target: str
    prediction: str


class RunResult(BaseModel):
    """Fields that do not apply to a pipeline are None or empty."""

    model_config = ConfigDict(protected_namespaces=())

    run_id: str
    name: str | None = None
    version: int | None = None
    champion: int | None = None
    """The version in use once this run had ended."""
    promoted: bool = False
    reason: str | None = None
    comparison: PairedTest | None = None
    metrics: dict[str, float] = {}
    scores: dict[str, Score] = {}
    """The metrics again, each with its interval and signature."""
    baselines: dict[str, dict[str, float]] = {}
    references: dict[str, float] = {}
    """How the references themselves fare against their sources."""
    slices: dict[str, dict[str, dict[str, int | float]]] = {}
    drift: Drift | None = None
    warnings: list[str] = []
    advice: list[str] = []
    search: Search | None = None
    rows: dict[str, int] = {}
    train: dict[str, int | float | str | bool | None] = {}
    steps: dict[str, str] = {}
    samples: list[Sample] = []
    model_dir: str | None = None
    report: str | None = None
    predictions: str | None = None
