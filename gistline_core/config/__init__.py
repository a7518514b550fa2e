"""Typed settings, and how they are put together from files and flags."""

from gistline_core.config.cost import CostSettings
from gistline_core.config.data import SPLITS, DataSettings
from gistline_core.config.evaluation import GateSettings, ReportSettings, ScoreSettings, metric_name
from gistline_core.config.fallback import FallbackSettings
from gistline_core.config.guard import GuardSettings
from gistline_core.config.loading import config_for, load_config, read_settings
from gistline_core.config.run_config import SAME_STEP_AS, Resources, RunConfig, Steps, configured_as
from gistline_core.config.settings import ModelSettings, Parameters, T5Model, TrainSettings
from gistline_core.config.teacher import TeacherSettings
