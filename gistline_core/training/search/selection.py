"""Scores a model on the validation rows, by what the gate will judge."""

from itertools import islice
from pathlib import Path

from gistline_core.config.scores import metric_name
from gistline_core.data.rows import WITH_COLUMNS, Rows, Splits, row_writer
from gistline_core.inference.predictor import Predictor
from gistline_core.scoring.evaluation import score_all
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.pinned import Scoring
from gistline_core.tasks import TASKS


class Selection(Scoring):
    """No more than a choice depends on, so that other `score` settings choose nothing afresh."""

    primary: str

    @classmethod
    def of(cls, scoring: Scoring, primary: str) -> "Selection":
        metrics = [one for one in scoring.metrics if metric_name(one) in (primary, "unsupported")]
        kept = ["stem", "references", "language"]
        kept += ["judge", "judge_rows", "judge_pin"] * (primary == "faithfulness")
        kept += ["extra_metrics"] * (primary not in map(metric_name, metrics))
        code = {name: code for name, code in scoring.code.items() if name == primary}
        own = {name: getattr(scoring, name) for name in kept}
        return cls(primary=primary, metrics=metrics or ["gen_len"], code=code, **own)

    def measure(self, predictor: Predictor, rows: Rows) -> dict[str, Statistics]:
        return score_all(TASKS[predictor.manifest.task].predict(predictor, rows, self.seed, "Validating"), self)[0]


def validation_sample(splits: Splits, most: int, folder: Path) -> Rows:
    """Spread evenly, since a file may be sorted."""
    rows = splits.with_columns("validation")
    with row_writer(sample := Rows(folder / "validation.arrow"), WITH_COLUMNS) as write:
        for row in islice(rows, 0, None, -(-len(rows) // most)):
            write(row)
    return sample
