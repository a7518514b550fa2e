"""Chooses among a few cheap decodings. The plain one is replaced only for a statistically significant gain."""

from collections.abc import Collection
from copy import copy
from typing import Any

from pydantic import BaseModel

from gistline_core.data.rows import Rows
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.predictor import Predictor
from gistline_core.scoring.bootstrap import paired_test
from gistline_core.scoring.metrics import figure, label
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.search.selection import Selection

MOST_ROWS = 300
_SIGNIFICANCE_LEVEL = 0.05
_TOLERATED_SCORE_LOSS = 0.05
"""The share of its score that a decoding may give up for clearly fewer unsupported summaries."""
# `no_repeat_ngram_size` is not tried, because it makes a model alter phrases that its source repeats.
_ALTERNATIVES: list[dict[str, Any]] = [
    {"repetition_penalty": 1.2},
    {"num_beams": 4, "length_penalty": 0.5, "prefer_supported": True},
    {"num_beams": 4, "length_penalty": 1.5, "prefer_supported": True},
]


class DecodingTrial(BaseModel):
    """One decoding's result on the validation rows. `settings` are its changes to the plain decoding."""

    settings: dict[str, Any]
    score: float
    unsupported: float | None = None
    p_value: float | None = None
    chosen: bool = False


class DecodingChoice(BaseModel):
    """The decodings that were tried, one of which is marked as chosen."""

    tried: list[DecodingTrial] = []
    """The plain decoding comes first. The list is empty if there was no alternative to try."""

    @property
    def settings(self) -> dict[str, Any]:
        """The chosen decoding's changes to the plain one. Empty if the plain decoding stays."""
        return next((trial.settings for trial in self.tried if trial.chosen), {})

    def against_plain(self, metric: str) -> str:
        """A phrase that compares the chosen and the plain decoding, by score and by unsupported summaries."""
        plain = self.tried[0]
        chosen = next(trial for trial in self.tried if trial.chosen)
        phrase = f"{label(metric)} {figure(chosen.score)} against {figure(plain.score)}"
        if plain.unsupported and metric != UNSUPPORTED:
            phrase += f", and {chosen.unsupported:.0f}% unsupported against {plain.unsupported:.0f}%"
        return phrase


def alternatives_to(plain: Decoding, fixed: Collection[str]) -> list[dict[str, Any]]:
    """The decodings worth trying, each as its changes to `plain`. None of them changes a `fixed` key.

    The list is empty if `plain` uses minimum Bayes risk decoding.
    """
    if plain.mbr_samples:
        return []

    alternatives: list[dict[str, Any]] = []
    for settings in _ALTERNATIVES:
        changes = {key: value for key, value in settings.items() if key not in fixed and getattr(plain, key) != value}
        # The other settings of a beam search do nothing with a single beam.
        has_effect = "num_beams" not in settings or changes.get("num_beams", plain.num_beams) > 1
        if changes and has_effect and changes not in alternatives:
            alternatives.append(changes)
    return alternatives


def choose(
    predictor: Predictor, alternatives: list[dict[str, Any]], rows: Rows, selection: Selection
) -> DecodingChoice:
    """The results of the predictor's own decoding and of each alternative on `rows`, with the best marked as chosen.

    An alternative qualifies if it scores significantly better with no more unsupported summaries, or has significantly
    fewer of those at little cost in score. The one with the highest gain wins; if none qualifies, the plain one stays.
    """
    metric = selection.primary
    plain = selection.measure(predictor, rows)
    plain_trial = _trial({}, plain, metric)
    tried = [plain_trial]
    qualified: list[tuple[float, DecodingTrial]] = []

    for settings in alternatives:
        variant = copy(predictor)
        variant.manifest = predictor.manifest.with_decoding(**settings)
        measured = selection.measure(variant, rows)
        common_rows = plain[metric].measured & measured[metric].measured
        test = paired_test(measured[metric][common_rows], plain[metric][common_rows])
        trial = _trial(settings, measured, metric, test.p_value)
        tried.append(trial)

        scores_better = test.p_value <= _SIGNIFICANCE_LEVEL
        invents_no_more = (trial.unsupported or 0) <= (plain_trial.unsupported or 0)
        costs_little = test.gain >= -_TOLERATED_SCORE_LOSS * abs(test.theirs)
        if (scores_better and invents_no_more) or (_invents_less(measured, plain) and costs_little):
            qualified.append((test.gain, trial))

    _, winner = max(qualified, key=lambda pair: pair[0], default=(0.0, plain_trial))
    winner.chosen = True
    return DecodingChoice(tried=tried)


def _trial(
    settings: dict[str, Any], measured: dict[str, Statistics], metric: str, p_value: float | None = None
) -> DecodingTrial:
    """The `DecodingTrial` of a decoding with these `settings`, from its measured statistics."""
    unsupported = measured[UNSUPPORTED].score if UNSUPPORTED in measured else None
    return DecodingTrial(settings=settings, score=measured[metric].score, unsupported=unsupported, p_value=p_value)


def _invents_less(measured: dict[str, Statistics], plain: dict[str, Statistics]) -> bool:
    """Whether a decoding has significantly fewer unsupported summaries than the plain one. False if not measured."""
    return (
        UNSUPPORTED in plain and paired_test(measured[UNSUPPORTED], plain[UNSUPPORTED]).p_value <= _SIGNIFICANCE_LEVEL
    )
