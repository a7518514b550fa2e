"""The two metrics that compare a summary with its source: one by rules, and one by a judge model."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from gistline_core.config import ScoreSettings
from gistline_core.data.source_hashes import source_key
from gistline_core.files import hash_values
from gistline_core.inference.faithfulness.evidence import Passages
from gistline_core.inference.faithfulness.finding import Finding, check_summary
from gistline_core.messages import progress_bar
from gistline_core.scoring.judge_pins import can_read, name_of, open_judge
from gistline_core.scoring.metrics.metric import Metric, Scoring, Statistics
from gistline_core.scoring.predictions import Prediction, Predictions

UNSUPPORTED = "unsupported"
FAITHFULNESS = "faithfulness"

_WORDS_PER_ROW = 1000  # a sample of long sources has fewer rows, so that its cost stays bounded
_FEWEST_ROWS = 5
_ROWS_AT_ONCE = 8


class Unsupported(Metric):
    """The percentage of summaries with a number, unit, date or name that their source lacks."""

    needs_source = True
    measures_quality = False

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        """Statistics that hold 100 for each row in which the rules find something, and 0 for the others."""
        findings = [check_summary(row.text, row.source) for row in predictions.rows]
        percentages = [100 if finding.unsupported else 0 for finding in findings]
        return replace(self.mean_of(percentages, "rules:2|unit:percent"), findings=findings)


class Faithfulness(Metric):
    """The judge's mean confidence in the summaries of a sample of the rows."""

    needs_source = True
    needs_judge = True
    measures_quality = False

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        """Statistics that hold the judge's confidence in each sampled row. The other rows count as not measured."""
        assert isinstance(settings, Scoring) and settings.judge_pin, "`pin_metrics` comes first"
        judge = open_judge(settings.judge_pin, settings.device)

        rows = predictions.rows
        sample = rows_to_judge(predictions, settings)
        findings: list[Finding | None] = [None] * len(rows)
        started = time.perf_counter()
        with progress_bar("Judging", len(sample)) as bar:
            for start in range(0, len(sample), _ROWS_AT_ONCE):
                batch = sample[start : start + _ROWS_AT_ONCE]
                judged = judge.findings([rows[row].source for row in batch], [rows[row].text for row in batch])
                for row, finding in zip(batch, judged, strict=True):
                    findings[row] = finding
                bar.update(len(batch))
        seconds = (time.perf_counter() - started) / max(len(sample), 1)

        confidences = [(finding.confidence or 0) if finding else 0 for finding in findings]
        is_judged = [finding is not None for finding in findings]
        signature = f"judge:{name_of(settings.judge_pin)}|precision:{judge.precision}|claims:weakest"
        return replace(self.mean_of(confidences, signature, is_judged), findings=findings, seconds=seconds)


def findings_in(measured: Mapping[str, Statistics], rows: Sequence[Prediction]) -> list[Finding | None]:
    """Each row's fullest finding, with evidence: the judge's, or else the rules'. None where neither was measured."""
    findings: list[Finding | None] = [None] * len(rows)
    for name in (UNSUPPORTED, FAITHFULNESS):
        if name in measured:
            findings = [new or old for new, old in zip(measured[name].findings, findings, strict=True)]

    for finding, row in zip(findings, rows, strict=True):
        if finding and not finding.judged:  # the judge's have their evidence
            finding.add_evidence(Passages(row.source))
    return findings


def rows_to_judge(predictions: Predictions, settings: Scoring) -> list[int]:
    """The sorted indices of the rows for the judge: a seeded sample of those with an output that it can read.

    The sample has at most `judge_rows` rows, or all of them if that is None. Rows are drawn in the order of a seeded
    hash of their keys. So every system gets the same rows, and a row that is added to the data moves no other.
    """
    keys = [source_key(row.source) if row.key is None else row.key for row in predictions.rows]
    order = np.argsort([hash_values(settings.seed, key) for key in keys], kind="stable")
    rows = predictions.rows
    readable = (
        row for row in order if not rows[row].absent and can_read(settings, rows[row].source, rows[row].references[0])
    )
    sample = np.fromiter(islice(readable, settings.judge_rows), int)
    if settings.judge_rows:
        words_so_far = np.cumsum([len(rows[row].source.split()) for row in sample])
        rows_within_budget = int((words_so_far <= settings.judge_rows * _WORDS_PER_ROW).sum())
        sample = sample[: max(_FEWEST_ROWS, rows_within_budget)]
    return sorted(sample.tolist())


METRICS = [Unsupported(UNSUPPORTED, "% unsupported", -1), Faithfulness(FAITHFULNESS, "Faithfulness")]
