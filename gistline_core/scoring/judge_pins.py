"""Turns `score.judge` into exactly one judge that can read the data, and opens that judge."""

import functools
from collections.abc import Iterable
from itertools import islice

from gistline_core.config import ScoreSettings
from gistline_core.config.settings import DEFAULT_JUDGE, JUDGE_KEY_VARIABLE, STOCK_JUDGES, ModelSettings
from gistline_core.errors import InputError
from gistline_core.inference.device import Device, resolve_device
from gistline_core.inference.endpoint import Endpoint
from gistline_core.inference.english import is_english
from gistline_core.inference.faithfulness.judge import Judge
from gistline_core.inference.faithfulness.judges import judge_class, load_judge
from gistline_core.inference.families import family_of
from gistline_core.models.pins import ModelPin, NoRegistry, pin_model

JudgePin = ModelPin | Endpoint

_ROWS_FOR_LANGUAGE = 1000


def pin_judge(settings: ScoreSettings, offline: bool) -> JudgePin:
    """The pin of the judge, which is also fetched. A judge of the user's own is tried, so that it fails early."""
    pin = _endpoint(settings) if settings.judge_is_endpoint else _pin_local(str(settings.judge), offline)
    if settings.judge not in STOCK_JUDGES:
        _load(pin, Device())
    return pin


def open_judge(pin: JudgePin, device: Device | None = None) -> Judge:
    """The pinned judge, on this device or else on the best one.

    The last one on a CPU stays loaded, since a run opens it for each system. A GPU's memory is needed by other steps.
    """
    device = device or resolve_device()
    if isinstance(pin, ModelPin) and device.kind == "cpu":
        return _kept_judge(pin.model_dump_json(), device)
    return _load(pin, device)


@functools.lru_cache(maxsize=1)
def _kept_judge(pin_json: str, device: Device) -> Judge:
    """The judge of a pin, which is given as JSON so that it can be the cache's key."""
    return _load(ModelPin.model_validate_json(pin_json), device)


def _load(pin: JudgePin, device: Device) -> Judge:
    """The pinned judge, loaded afresh and tried on a true and a false sentence."""
    return load_judge(pin if isinstance(pin, Endpoint) else pin.fetch(NoRegistry()), device)


def name_of(pin: JudgePin) -> str:
    """The judge's name and revision, or its model and address."""
    return f"{pin.model}@{pin.url}" if isinstance(pin, Endpoint) else f"{pin.name}@{pin.revision[:8]}"


def can_read(settings: ScoreSettings, source: str, reference: str) -> bool:
    """Whether the judge reads a row's languages. A stock judge reads only English; the user vouches for another."""
    return settings.judge not in STOCK_JUDGES or (is_english(source) and is_english(reference))


def can_read_most(settings: ScoreSettings, rows: Iterable[tuple[str, str]]) -> bool:
    """Whether the judge can read at least half of the first rows, each of which is a source and its reference."""
    readable = [can_read(settings, source, reference) for source, reference in islice(rows, _ROWS_FOR_LANGUAGE)]
    return 2 * sum(readable) >= len(readable)


def _endpoint(settings: ScoreSettings) -> Endpoint:
    """The endpoint that the settings name."""
    url = str(settings.judge)
    if "@" in url.split("/")[2] or "?" in url:
        raise InputError(f"Give the base URL with no password or query, and put the key in {JUDGE_KEY_VARIABLE}.")
    if not settings.judge_model:
        raise InputError("An endpoint needs the name of its model: --set score.judge_model=NAME")
    return Endpoint(url=url.rstrip("/"), model=settings.judge_model, key_variable=JUDGE_KEY_VARIABLE)


def _pin_local(name: str, offline: bool) -> ModelPin:
    """The pin of a hub model or a folder. Its weights are downloaded only if its architecture can judge."""
    pin = pin_model(ModelSettings(name=name, local_files_only=offline), NoRegistry())
    if judge_class(family_of(pin.fetch(NoRegistry(), weights=False))) is None:
        raise InputError(
            f"{name} cannot judge.\nName a seq2seq model that answers yes or no, such as {DEFAULT_JUDGE}, "
            "or a classifier with a label `entailment` or `supported` in its config.json."
        )
    pin.fetch(NoRegistry())
    return pin
