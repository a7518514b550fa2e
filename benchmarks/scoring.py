"""ROUGE with intervals on 10,000 rows, against rouge-score with its own bootstrap."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rouge_score.rouge_scorer import RougeScorer
from rouge_score.scoring import BootstrapAggregator

from benchmarks.harness import DATA_SETS, arguments, interleaved, report, splits_of
from gistline_core.config import ScoreSettings
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring import metrics
from gistline_core.scoring.bootstrap import estimate
from gistline_core.scoring.metrics import rouge
from gistline_core.scoring.predictions import Predictions

METRICS = ["rouge1", "rouge2", "rougeL", "rougeLsum"]


def theirs(pairs: list[tuple[str, str]]) -> list[list[float]]:
    """rouge-score's `METRICS` for each pair of prediction and reference. Its bootstrap runs too, to be timed."""
    scorer = RougeScorer(METRICS, use_stemmer=True)
    bootstrap = BootstrapAggregator()
    rows = []
    for prediction, reference in pairs:
        scores = scorer.score(reference, prediction)
        bootstrap.add_scores(scores)
        rows.append([100 * scores[name].fmeasure for name in METRICS])
    bootstrap.aggregate()
    return rows


def ours(pairs: list[tuple[str, str]]) -> list[list[float]]:
    """gistline's `METRICS` for each pair, from empty caches. Its bootstrap runs too, to be timed."""
    rouge._words.cache_clear()
    rouge._stemmer.cache_clear()
    predictions = Predictions.of([pair[0] for pair in pairs], [pair[1:] for pair in pairs])
    measured = metrics.measure(predictions, ScoreSettings(metrics=METRICS))
    estimate(measured)
    return [list(row) for row in zip(*(measured[name].rows[:, 0].tolist() for name in METRICS), strict=True)]


def measure() -> Iterator[dict[str, Any]]:
    """A table row for each data set."""
    args = arguments(rows=10_000, rounds=3)
    for name in DATA_SETS:
        with TemporaryDirectory() as scratch:
            table = splits_of(name, args.data, Path(scratch, "splits"))["train"].table().to_pylist()
        # Each sentence of a source, or for long references each three, stands in for a system's output.
        span = 1 if name == "SciTLDR" else 3
        found = []
        for row in table:
            sentences = split_sentences(row["source"])
            reference = "\n".join(split_sentences(row["targets"][0]))
            for start in range(min(len(sentences), 12)):
                found.append(("\n".join(sentences[start : start + span]), reference))
        pairs = list(islice(cycle(pair for pair in found if all(map(str.isascii, pair))), args.rows))

        timed = interleaved({"theirs": partial(theirs, pairs), "ours": partial(ours, pairs)}, args.rounds)
        (their_seconds, their_rows), (our_seconds, our_rows) = timed.values()
        yield {
            "Data": name,
            "rouge-score, s": their_seconds,
            "gistline, s": our_seconds,
            "× as fast": their_seconds / our_seconds,
            "Equal rows": sum(our == their for our, their in zip(our_rows, their_rows, strict=True)),
        }


if __name__ == "__main__":
    report("scoring", measure())
