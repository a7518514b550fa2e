"""Turns `score.judge` into exactly one judge that can read the data, and opens that judge."""

from collections.abc import Iterable
from itertools import islice

from gistline_core.config import ScoreSettings
from gistline_core.config.evaluation import JUDGE_KEY_VARIABLE
from gistline_core.errors import InputError
from gistline_core.inference.device import Device, resolve_device
from gistline_core.inference.endpoint import Endpoint
from gistline_core.inference.english import is_english
from gistline_core.inference.faithfulness.judge import Judge
from gistline_core.inference.faithfulness.judges import load_judge, shared_judge
from gistline_core.inference.manifest import STOCK_JUDGES
from gistline_core.models.judges import pin_local_judge
from gistline_core.models.pins import ModelPin, NoRegistry

JudgePin = ModelPin | Endpoint

_ROWS_FOR_LANGUAGE = 1000


def pin_judge(settings: ScoreSettings, offline: bool, device: Device | None = None) -> JudgePin:
    """The pin of the judge, which is also fetched. One of the user's own is tried on the device, to fail early."""
    pin = _endpoint(settings) if settings.judge_is_endpoint else pin_local_judge(str(settings.judge), offline)
    if settings.judge not in STOCK_JUDGES:
        load_judge(pin if isinstance(pin, Endpoint) else pin.fetch(NoRegistry()), device or resolve_device())
    return pin


def open_judge(pin: JudgePin, device: Device | None = None) -> Judge:
    """The pinned judge, on this device or else on the best one. A model that reranks with it shares the same copy."""
    device = device or resolve_device()
    if isinstance(pin, Endpoint):
        return load_judge(pin, device)
    return shared_judge(pin.fetch(NoRegistry()), pin.revision, device)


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
    settings.check_judge_address()
    if not settings.judge_model:
        raise InputError("An endpoint needs the name of its model. Give it with --set score.judge_model=NAME.")
    return Endpoint(url=url.rstrip("/"), model=settings.judge_model, key_variable=JUDGE_KEY_VARIABLE)
