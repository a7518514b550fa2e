from typing import Any

from gistline_core.config.run import Parameters
from steps.evaluate_model import evaluate_model
from steps.load_test_data import load_test_data
from steps.report_evaluation import report_evaluation
from steps.resolve_model import resolve_model


def evaluate(parameters: Parameters, decoding: dict[str, Any]) -> None:
    """Scores any model on any data, and changes nothing in the registry."""
    test_rows, profile = load_test_data(parameters.task, parameters.data, id="load_data")
    model = resolve_model(parameters, decoding, profile, id="resolve_models")
    evaluation = evaluate_model(model, test_rows, parameters.test_scores)
    report_evaluation(model, evaluation, profile, parameters, id="write_report")
