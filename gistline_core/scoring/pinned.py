from gistline_core.config import ScoreSettings
from gistline_core.inference.device import Device
from gistline_core.models.pins import ModelPin


class Scoring(ScoreSettings):
    """The settings with all that they point to pinned, so that a changed judge or function is scored afresh."""

    judge_pin: ModelPin | None = None
    code: dict[str, str] = {}
    device: Device | None = None
