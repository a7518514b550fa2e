from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gistline.api.arguments import Settings, as_path
from gistline_core.config import load_config
from gistline_core.messages import quiet_libraries
from gistline_core.scoring.audit import summaries_in
from gistline_core.scoring.bootstrap import Score
from gistline_core.scoring.evaluation import score_all
from gistline_core.scoring.preparation import pin_metrics
from gistline_core.tasks import TASKS

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class CheckResult:
    metrics: dict[str, float]
    scores: dict[str, Score] = field(repr=False)
    """The metrics again, each with its interval and signature."""
    rows: list[dict[str, Any]] = field(repr=False)
    """In order, each with its `source`, `summary`, `faithfulness` and `unsupported` spans."""

    def to_dataframe(self) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame(self.rows)


def check(data: Any, *, settings: Settings = None) -> CheckResult:
    """Checks each summary against its source. `data` is a path, a DataFrame, a Dataset or records."""
    quiet_libraries()
    with as_path(data) as path:
        flags = {"data.path": path, "score.metrics": ["unsupported"], "score.judge_rows": None, **(settings or {})}
        parameters = TASKS["summarize"].prepare(load_config("summarize", flags=flags).parameters)
        summaries = summaries_in(parameters.data, TASKS["summarize"].columns)
    measured, scores = score_all(
        summaries, pin_metrics(parameters.score, ["faithfulness"], parameters.model.local_files_only)
    )
    judged = measured["faithfulness"].by_row() if "faithfulness" in measured else [None] * len(summaries.rows)
    rows = [
        {"source": row.source, "summary": row.text, "faithfulness": score, "unsupported": spans}
        for row, score, spans in zip(summaries.rows, judged, measured["unsupported"].details or [], strict=True)
    ]
    return CheckResult({name: score.value for name, score in scores.items()}, scores, rows)
