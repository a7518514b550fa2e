"""Scores a model on the validation rows, by the metric that the gate will judge it by, and by truth."""

import math
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from gistline_core.config.evaluation import metric_name
from gistline_core.data.rows import WITH_COLUMNS, Rows, row_writer
from gistline_core.inference.predictor import Predictor
from gistline_core.scoring.choice import FEWEST_ROWS
from gistline_core.scoring.evaluation import score_all
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED, rows_to_judge
from gistline_core.scoring.metrics.metric import Scoring, Statistics
from gistline_core.scoring.predictions import Predictions
from gistline_core.tasks import TASKS


class Selection(Scoring):
    """The scoring settings by which a decoding or a trial is chosen. `primary` names the deciding metric.

    It holds only what a choice depends on, so that changing other `score` settings repeats no choice.
    """

    primary: str

    @classmethod
    def of(cls, scoring: Scoring, primary: str) -> "Selection":
        """The part of a run's scoring that is needed to choose by the `primary` metric and by truth."""
        metrics = [metric for metric in scoring.metrics if metric_name(metric) in (primary, UNSUPPORTED)]
        kept_fields = ["stem", "references", "language"]
        if scoring.judge_pin:
            kept_fields += ["judge", "judge_model", "judge_pin"]
        if metric_for(primary).needs_judge:  # otherwise the judge reads the default number of rows
            kept_fields.append("judge_rows")
        if primary not in map(metric_name, metrics):  # the metric comes from the `evaluate` library
            kept_fields.append("extra_metrics")

        code = {name: code_hash for name, code_hash in scoring.code.items() if name == primary}
        kept_values = {name: getattr(scoring, name) for name in kept_fields}
        return cls(primary=primary, metrics=metrics or ["gen_len"], code=code, **kept_values)

    @property
    def asks_judge(self) -> bool:
        """Whether a judge decides among close candidates. If it gives the primary metric, it has read them already."""
        return self.judge_pin is not None and not metric_for(self.primary).needs_judge

    def predict(self, predictor: Predictor, rows: Rows) -> Predictions:
        """The predictor's outputs on `rows`."""
        return TASKS[predictor.manifest.task].predict(predictor, rows, self.seed, "Validating")

    def score(self, predictions: Predictions) -> dict[str, Statistics]:
        """The per-row statistics of each metric, by name."""
        statistics, _ = score_all(predictions, self)
        return statistics

    def measure(self, predictor: Predictor, rows: Rows) -> dict[str, Statistics]:
        """The per-row statistics of each metric, by name, for the predictor's outputs on `rows`."""
        return self.score(self.predict(predictor, rows))

    def faithfulness(self, predictions: Predictions) -> Statistics:
        """The judge's statistics for a seeded sample of the rows, which is the same whatever the outputs are."""
        return metric_for(FAITHFULNESS).measure(predictions, self)

    def faithfulness_where_they_differ(self, systems: Sequence[Predictions]) -> list[Statistics] | None:
        """The judge's statistics for each system, on a sample of the rows whose outputs are not all the same.

        None if those rows are too few to show a difference. An output that several systems share is judged once.
        """
        by_row = zip(*(system.rows for system in systems), strict=True)
        differing = [outputs for outputs in by_row if len({output.text for output in outputs}) > 1]
        sampled = rows_to_judge(Predictions(rows=[outputs[0] for outputs in differing]), self)
        if len(sampled) < FEWEST_ROWS:
            return None

        distinct = {(row, output.text): output for row in sampled for output in differing[row]}
        positions = {key: position for position, key in enumerate(distinct)}
        unlimited = self.model_copy(update={"judge_rows": None})
        judged = unlimited.faithfulness(Predictions(rows=list(distinct.values())))
        return [
            judged[[positions[row, differing[row][system].text] for row in sampled]] for system in range(len(systems))
        ]


def validation_sample(rows: Rows, most: int, folder: Path) -> Rows:
    """At most `most` of the rows, written to a file in `folder`. They are evenly spaced, since a file may be sorted."""
    sample = Rows(folder / "validation.arrow")
    stride = math.ceil(len(rows) / most)
    with row_writer(sample, WITH_COLUMNS) as write:
        for row in islice(rows, 0, None, stride):
            write(row)
    return sample
