"""Chooses among a few cheap decodings. The plain one is left only for a gain that the rows can show."""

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
_LEVEL = 0.05
_LITTLE_COST = 0.05
"""The share of its score that a decoding may give up for clearly fewer unsupported summaries."""
# Not `no_repeat_ngram_size`, which makes a model change what its source repeats.
_ALTERNATIVES: list[dict[str, Any]] = [
    {"repetition_penalty": 1.2},
    {"num_beams": 4, "length_penalty": 0.5, "prefer_supported": True},
    {"num_beams": 4, "length_penalty": 1.5, "prefer_supported": True},
]


class DecodingTrial(BaseModel):
    settings: dict[str, Any]
    score: float
    unsupported: float | None = None
    p_value: float | None = None
    chosen: bool = False


class DecodingChoice(BaseModel):
    tried: list[DecodingTrial] = []
    """The plain one first."""

    @property
    def settings(self) -> dict[str, Any]:
        return next((one.settings for one in self.tried if one.chosen), {})

    def against_plain(self, metric: str) -> str:
        plain, chosen = self.tried[0], next(one for one in self.tried if one.chosen)
        said = f"{label(metric)} {figure(chosen.score)} against {figure(plain.score)}"
        if plain.unsupported and metric != UNSUPPORTED:
            said += f", and {chosen.unsupported:.0f}% unsupported against {plain.unsupported:.0f}%"
        return said


def alternatives_to(plain: Decoding, fixed: Collection[str]) -> list[dict[str, Any]]:
    """Those that leave the `fixed` keys as they are, and still differ from the plain one."""
    found: list[dict[str, Any]] = []
    for settings in [] if plain.mbr_samples else _ALTERNATIVES:
        free = {key: value for key, value in settings.items() if key not in fixed and getattr(plain, key) != value}
        has_effect = "num_beams" not in settings or free.get("num_beams", plain.num_beams) > 1
        if free and has_effect and free not in found:
            found.append(free)
    return found


def choose(
    predictor: Predictor, alternatives: list[dict[str, Any]], rows: Rows, selection: Selection
) -> DecodingChoice:
    plain, metric = selection.measure(predictor, rows), selection.primary
    tried, gains = [_tried({}, plain, metric)], {}
    for settings in alternatives:
        other = copy(predictor)
        other.manifest = predictor.manifest.with_decoding(**settings)
        measured = selection.measure(other, rows)
        both = plain[metric].measured & measured[metric].measured
        test = paired_test(measured[metric][both], plain[metric][both])
        tried.append(one := _tried(settings, measured, metric, test.p_value))
        scores_more = test.p_value <= _LEVEL and (one.unsupported or 0) <= (tried[0].unsupported or 0)
        if scores_more or (_invents_less(measured, plain) and test.gain >= -_LITTLE_COST * abs(test.theirs)):
            gains[len(tried) - 1] = test.gain
    tried[max(gains, key=gains.__getitem__, default=0)].chosen = True
    return DecodingChoice(tried=tried)


def _tried(
    settings: dict[str, Any], measured: dict[str, Statistics], metric: str, p_value: float | None = None
) -> DecodingTrial:
    unsupported = measured[UNSUPPORTED].score if UNSUPPORTED in measured else None
    return DecodingTrial(settings=settings, score=measured[metric].score, unsupported=unsupported, p_value=p_value)


def _invents_less(measured: dict[str, Statistics], plain: dict[str, Statistics]) -> bool:
    return UNSUPPORTED in plain and paired_test(measured[UNSUPPORTED], plain[UNSUPPORTED]).p_value <= _LEVEL
