"""Chooses among a few cheap decodings. The plain one is left only for a gain that the rows can show."""

from collections.abc import Collection
from copy import copy
from typing import Any

from pydantic import BaseModel

from gistline_core.data.rows import Rows
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.predictor import Predictor
from gistline_core.scoring.bootstrap import paired_test
from gistline_core.training.search.selection import Selection

MOST_ROWS = 300
_LEVEL = 0.05
# Not `no_repeat_ngram_size`, which makes a model change what its source repeats.
_ALTERNATIVES: list[dict[str, Any]] = [
    {"repetition_penalty": 1.2},
    {"num_beams": 4, "length_penalty": 0.5, "prefer_supported": True},
    {"num_beams": 4, "length_penalty": 1.5, "prefer_supported": True},
]


class Tried(BaseModel):
    settings: dict[str, Any]
    score: float
    unsupported: float | None = None
    p_value: float | None = None
    chosen: bool = False


class DecodingChoice(BaseModel):
    tried: list[Tried] = []
    """The plain one first."""

    @property
    def settings(self) -> dict[str, Any]:
        return next((one.settings for one in self.tried if one.chosen), {})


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
    tried, gains = [], {0: 0.0}
    for place, settings in enumerate([{}, *alternatives]):
        other = copy(predictor)
        other.manifest = predictor.manifest.with_decoding(**settings)
        measured = selection.measure(other, rows) if settings else plain
        unsupported = measured["unsupported"].score if "unsupported" in measured else None
        tried.append(Tried(settings=settings, score=measured[metric].score, unsupported=unsupported))
        if settings:
            both = plain[metric].measured & measured[metric].measured
            test = paired_test(measured[metric][both], plain[metric][both])
            tried[place].p_value = test.p_value
            if test.p_value <= _LEVEL and (unsupported or 0) <= (tried[0].unsupported or 0):
                gains[place] = test.gain
    tried[max(gains, key=gains.__getitem__)].chosen = True
    return DecodingChoice(tried=tried)
