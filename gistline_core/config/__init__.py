"""Typed settings, and how they are put together from files and flags."""

from gistline_core.config.loading import config_for, load_config, read_settings
from gistline_core.config.run_config import SAME_STEP_AS, Resources, RunConfig, Steps, configured_as
from gistline_core.config.settings import (
    SPLITS,
    DataSettings,
    GateSettings,
    ModelSettings,
    Parameters,
    ReportSettings,
    ScoreSettings,
    T5Model,
    TrainSettings,
    metric_name,
)
