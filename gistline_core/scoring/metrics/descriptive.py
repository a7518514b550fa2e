"""How much a summary copies, says and leaves out. Copying and saying less both score well in faithfulness."""

from collections.abc import Iterator
from statistics import mean

from gistline_core.config import ScoreSettings
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.metrics.rouge import words_in
from gistline_core.scoring.predictions import Predictions

COPIED = "copied"
WORDS = "gen_words"
OMITTED = "omitted"

_RUN_WORDS = 3  # the shortest run that counts as copied


class Descriptive(Metric):
    """A metric that is shown beside the faithfulness scores, since copying and saying less raise those."""

    is_descriptive = True
    measures_quality = False


class Copied(Descriptive):
    """The mean percentage of a summary's words that stand in runs copied from its source."""

    needs_source = True

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        percentages = [100 * copied_share(row.text, row.source) for row in predictions.rows]
        return self.mean_of(percentages, f"run:{_RUN_WORDS}|tok:unicode|unit:percent")


class Words(Descriptive):
    """The mean number of words in a summary. Unlike tokens, they are the same for every system."""

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        return self.mean_of([len(words_in(row.text)) for row in predictions.rows], "tok:unicode|unit:words")


class Omitted(Descriptive):
    """Of the words that a reference shares with its source, the mean percentage that a summary lacks."""

    needs_source = True

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        """Statistics of each row's percentage. Several references give the lowest or the mean."""
        percentages = []
        for row in predictions.rows:
            source, summary = set(words_in(row.source, settings.stem)), set(words_in(row.text, settings.stem))
            expected = [source.intersection(words_in(reference, settings.stem)) for reference in row.references]
            shares = [len(words - summary) / len(words) for words in expected if words] or [0.0]
            percentages.append(100 * (min(shares) if settings.references == "best" else mean(shares)))
        signature = f"stem:{'yes' if settings.stem else 'no'}|refs:{settings.references}|tok:unicode|unit:percent"
        return self.mean_of(percentages, signature)


def copied_share(summary: str, source: str) -> float:
    """The share of the summary's words that stand in a run of three words which the source has too.

    A shorter summary is one run.
    """
    words = words_in(summary)
    if not words:
        return 0.0
    length = min(_RUN_WORDS, len(words))
    runs = list(_runs(words, length))
    shared = set(runs).intersection(_runs(words_in(source), length))
    copied = {start + offset for start, run in enumerate(runs) if run in shared for offset in range(length)}
    return len(copied) / len(words)


def _runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    """Each run of `length` words, in order."""
    return zip(*(words[offset:] for offset in range(length)), strict=False)


METRICS = [Copied(COPIED, "% copied", -1), Words(WORDS, "Words"), Omitted(OMITTED, "% omitted", -1)]
