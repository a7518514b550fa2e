"""gistline's steps and their types, for a ZenML pipeline of your own."""

from collections.abc import Mapping
from typing import Any

from gistline.launch.stack import check_not_shadowed
from gistline_core.home import home

check_not_shadowed()  # first, or the imports below could find the user's own `steps` or `pipelines`
home()  # the imports below open the store, which must by then be private and use its own files

from gistline.launch.request import Request
from gistline.launch.run import result_of
from gistline_core.config import Parameters, read_settings
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Rows, Splits
from gistline_core.inference.manifest import Decoding
from gistline_core.models.folder import ModelFolder
from gistline_core.models.pins import ModelPin
from gistline_core.promotion.comparison import Comparison
from gistline_core.promotion.verdict import Verdict
from gistline_core.registry.version import Version
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.predictions import Predictions
from gistline_core.tasks.tokenization import Tokenized
from pipelines.fine_tune import train_and_promote
from steps.budget import plan_time
from steps.evaluation import compare_models, evaluate_model
from steps.inputs import load_data, resolve_metrics, resolve_models, take_test_rows
from steps.prediction import predict_with_model
from steps.registry import promote_model, register_model
from steps.report import write_report
from steps.training import package_model, tokenize_data, train_model

__all__ = [
    "Comparison",
    "Decoding",
    "Evaluation",
    "ModelFolder",
    "ModelPin",
    "Parameters",
    "Predictions",
    "Profile",
    "Rows",
    "Splits",
    "Tokenized",
    "Verdict",
    "Version",
    "compare_models",
    "evaluate_model",
    "load_data",
    "package_model",
    "parameters_for",
    "plan_time",
    "predict_with_model",
    "promote_model",
    "register_model",
    "resolve_metrics",
    "resolve_models",
    "result_of",
    "take_test_rows",
    "tokenize_data",
    "train_and_promote",
    "train_model",
    "write_report",
]


def parameters_for(task: str, settings: Mapping[str, Any] | None = None) -> Parameters:
    """The task's default parameters, changed by `settings`, which maps dotted keys to values."""
    return Request(pipeline=task, settings=read_settings(flags=settings)).resolve().parameters
