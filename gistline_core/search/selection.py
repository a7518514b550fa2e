"""Scores a model on the validation rows, by the metric that the gate will judge it by."""

import math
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
    """The scoring settings by which a decoding or a trial is chosen. `primary` names the deciding metric.

    It holds only what a choice depends on, so that changing other `score` settings repeats no choice.
    """

    primary: str

    @classmethod
    def of(cls, scoring: Scoring, primary: str) -> "Selection":
        """The part of a run's scoring that is needed to choose by the `primary` metric and by unsupported summaries."""
        metrics = [metric for metric in scoring.metrics if metric_name(metric) in (primary, UNSUPPORTED)]
        kept_fields = ["stem", "references", "language"]
        if metric_for(primary).needs_judge:
            kept_fields += ["judge", "judge_model", "judge_rows", "judge_pin"]
        if primary not in map(metric_name, metrics):  # the metric comes from the `evaluate` library
            kept_fields.append("extra_metrics")

        code = {name: code_hash for name, code_hash in scoring.code.items() if name == primary}
        kept_values = {name: getattr(scoring, name) for name in kept_fields}
        return cls(primary=primary, metrics=metrics or ["gen_len"], code=code, **kept_values)

    def measure(self, predictor: Predictor, rows: Rows) -> dict[str, Statistics]:
        """The per-row statistics of each metric, by name, for the predictor's outputs on `rows`."""
        predictions = TASKS[predictor.manifest.task].predict(predictor, rows, self.seed, "Validating")
        statistics, _ = score_all(predictions, self)
        return statistics


def validation_sample(rows: Rows, most: int, folder: Path) -> Rows:
    """At most `most` of the rows, written to a file in `folder`. They are evenly spaced, since a file may be sorted."""
    sample = Rows(folder / "validation.arrow")
    stride = math.ceil(len(rows) / most)
    with row_writer(sample, WITH_COLUMNS) as write:
        for row in islice(rows, 0, None, stride):
            write(row)
    return sample
