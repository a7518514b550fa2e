"""Scores a model on the validation rows, by what the gate will judge."""

from itertools import islice
from pathlib import Path

from gistline_core.config.settings import metric_name
from gistline_core.data.rows import WITH_COLUMNS, Rows, row_writer
from gistline_core.inference.predictor import Predictor
from gistline_core.scoring.evaluation import score_all
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED
from gistline_core.scoring.metrics.metric import Scoring, Statistics
from gistline_core.tasks import TASKS


class Selection(Scoring):
    """No more than a choice depends on, so that other `score` settings choose nothing afresh."""

    primary: str

    @classmethod
    def of(cls, scoring: Scoring, primary: str) -> "Selection":
        """The part of a run's scoring that is needed to choose by the `primary` metric and by unsupported summaries."""
        metrics = [metric for metric in scoring.metrics if metric_name(metric) in (primary, UNSUPPORTED)]
        kept = ["stem", "references", "language"]
        if metric_for(primary).needs_judge:
            kept += ["judge", "judge_rows", "judge_pin"]
        if primary not in map(metric_name, metrics):  # it is one of `evaluate`'s
            kept.append("extra_metrics")
        code = {name: code for name, code in scoring.code.items() if name == primary}
        own = {name: getattr(scoring, name) for name in kept}
        return cls(primary=primary, metrics=metrics or ["gen_len"], code=code, **own)

    def measure(self, predictor: Predictor, rows: Rows) -> dict[str, Statistics]:
        return score_all(TASKS[predictor.manifest.task].predict(predictor, rows, self.seed, "Validating"), self)[0]


def validation_sample(rows: Rows, most: int, folder: Path) -> Rows:
    """Spread evenly, since a file may be sorted."""
    with row_writer(sample := Rows(folder / "validation.arrow"), WITH_COLUMNS) as write:
        for row in islice(rows, 0, None, -(-len(rows) // most)):
            write(row)
    return sample
