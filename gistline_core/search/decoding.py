"""Chooses among a few cheap decodings. The plain one is replaced only by one that is clearly better or truer."""

from collections.abc import Collection
from copy import copy
from typing import Any

from pydantic import BaseModel

from gistline_core.data.rows import Rows
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.predictor import Predictor
from gistline_core.scoring.choice import Candidate, choose, contenders
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED
from gistline_core.search.selection import Selection

MOST_ROWS = 300
# No rule against repeats is tried: `no_repeat_ngram_size` makes a model alter phrases that its source repeats, and
# `repetition_penalty` makes it drop true sentences.
_ALTERNATIVES: list[dict[str, Any]] = [
    {"num_beams": 4, "length_penalty": 0.5, "prefer_supported": True},
    {"num_beams": 4, "length_penalty": 1.5, "prefer_supported": True},
]


class DecodingTrial(BaseModel):
    """One decoding's result on the validation rows. `settings` are its changes to the plain decoding."""

    settings: dict[str, Any]
    score: float
    unsupported: float | None = None
    faithfulness: float | None = None
    """The judge's score on some rows where the close decodings differ. None if the judge did not read this one."""
    chosen: bool = False


class DecodingChoice(BaseModel):
    """The decodings that were tried, one of which is marked as chosen."""

    tried: list[DecodingTrial] = []
    """The plain decoding comes first. The list is empty if there was no alternative to try."""
    reason: str = ""
    """Why the choice fell as it did, as a clause."""

    @property
    def settings(self) -> dict[str, Any]:
        """The chosen decoding's changes to the plain one. Empty if the plain decoding stays."""
        return next((trial.settings for trial in self.tried if trial.chosen), {})

    def against_plain(self, metric: str) -> str:
        """A phrase that compares the chosen and the plain decoding, by score and by unsupported summaries."""
        plain = self.tried[0]
        chosen = next(trial for trial in self.tried if trial.chosen)
        phrase = f"{label(metric)} {figure(chosen.score)} against {figure(plain.score)}"
        if plain.unsupported:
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


def try_decodings(
    predictor: Predictor, alternatives: list[dict[str, Any]], rows: Rows, selection: Selection
) -> DecodingChoice:
    """The results of the predictor's own decoding and of each alternative on `rows`, with one marked as chosen.

    The plain decoding is preferred, and then the alternative with the better score.
    """
    metric = selection.primary
    decodings = [{}, *alternatives]
    outputs = [selection.predict(_with_decoding(predictor, settings), rows) for settings in decodings]
    measured = [selection.score(predictions) for predictions in outputs]

    close = contenders(measured, metric)
    if selection.asks_judge and (judged := selection.faithfulness_where_they_differ([outputs[at] for at in close])):
        for at, statistics in zip(close, judged, strict=True):
            measured[at][FAITHFULNESS] = statistics

    tried = [_trial(settings, one, metric) for settings, one in zip(decodings, measured, strict=True)]
    order = [0, *sorted(range(1, len(tried)), key=lambda at: -direction(metric) * tried[at].score)]
    choice = choose([measured[at] for at in order], metric)
    tried[order[choice.index]].chosen = True
    reason = f"the plain one {choice.objection}" if choice.objection else "no other is clearly better"
    return DecodingChoice(tried=tried, reason=reason)


def _with_decoding(predictor: Predictor, settings: dict[str, Any]) -> Predictor:
    """A predictor that shares this one's weights, with these changes to its decoding."""
    variant = copy(predictor)
    variant.manifest = predictor.manifest.with_decoding(**settings)
    return variant


def _trial(settings: dict[str, Any], measured: Candidate, metric: str) -> DecodingTrial:
    """The `DecodingTrial` of a decoding with these `settings`, from its measured statistics."""
    truth = {name: statistics.score for name, statistics in measured.items() if name != metric}
    return DecodingTrial(
        settings=settings,
        score=measured[metric].score,
        unsupported=truth.get(UNSUPPORTED),
        faithfulness=truth.get(FAITHFULNESS),
    )
