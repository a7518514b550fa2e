"""Typed settings, and how they are put together from files and flags."""

from gistline_core.config.data import SPLITS, DataSettings
from gistline_core.config.loading import load_config
from gistline_core.config.model import ModelSettings, T5Model
from gistline_core.config.run import Parameters, RunConfig
from gistline_core.config.scores import GateSettings, ReportSettings, ScoreSettings, metric_name
from gistline_core.config.steps import SAME_STEP_AS, Resources, Steps, configured_as
from gistline_core.config.train import TrainSettings
