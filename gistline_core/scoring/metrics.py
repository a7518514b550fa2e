"""Measures any system's texts against references."""

from collections.abc import Sequence

from gistline_core.config.scores import ScoreSettings
from gistline_core.scoring.bootstrap import Score, estimate
from gistline_core.scoring.statistics import Measured

ROUGE_METRICS = ("rouge1", "rouge2", "rouge3", "rouge4", "rougeL", "rougeLsum")
TEXT_METRICS = (*ROUGE_METRICS, "bleu", "chrf")


def measure_texts(
    predictions: Sequence[str], references: Sequence[Sequence[str]], settings: ScoreSettings
) -> dict[str, Measured]:
    measured: dict[str, Measured] = {}
    if wanted := [name for name in settings.metrics if name in ROUGE_METRICS]:
        from gistline_core.scoring.rouge import measure_rouge

        measured |= measure_rouge(predictions, references, wanted, settings.stem, settings.references)
    for name in (name for name in settings.metrics if name in ("bleu", "chrf")):
        from gistline_core.scoring.bleu import measure_bleu

        measured[name] = measure_bleu(predictions, references, name, settings.language)
    return measured


def score_all(
    measured: dict[str, Measured],
    predictions: Sequence[str],
    references: Sequence[Sequence[str]],
    settings: ScoreSettings,
) -> dict[str, Score]:
    """What was measured, with its intervals, and then any further metrics from `evaluate`."""
    scores = estimate(measured, settings.seed)
    for name in settings.extra_metrics:
        from gistline_core.scoring.hf_evaluate import extra_scores

        for title, score in extra_scores(name, predictions, references, settings.seed).items():
            scores[f"evaluate_{title}" if title in scores else title] = score
    return scores


def check_extra_metrics(settings: ScoreSettings) -> None:
    """Loads each once, so that a wrong name shows before training rather than after it."""
    for name in settings.extra_metrics:
        from gistline_core.scoring.hf_evaluate import load_metric

        load_metric(name)


def is_degenerate(text: str) -> bool:
    """Empty, or mostly a repetition of itself."""
    if len(text) < 32:
        return not text.strip()
    windows = len(text) - 7
    return len({text[start : start + 8] for start in range(windows)}) < 0.4 * windows
