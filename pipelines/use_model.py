"""The pipelines that use a model without training it. A registered name means its champion at the time of the run."""

from typing import Any

from gistline_core.config import Parameters
from gistline_core.tasks import TASKS
from steps.evaluation import evaluate_model, evaluate_references, take_tested_rows
from steps.guard import guard_model
from steps.inputs import load_data, resolve_metrics, resolve_models
from steps.monitoring import monitor_drift
from steps.prediction import (
    discard_cells_after_failure,
    join_shards,
    predict_file,
    predict_shard,
    predict_with_model,
    split_input,
)
from steps.report import write_report


def choose_model(parameters: Parameters, profile: Any = None) -> Any:
    """Adds the steps that pin the model and give it any guard that the settings ask for, and returns that pin."""
    _, model, *_ = resolve_models.with_options(substitutions={"role": "chosen"})(parameters, profile)
    return guard_model(model, parameters) if parameters.guard.is_set else model


def evaluate(parameters: Parameters) -> None:
    """Scores any model on those rows of any data that it was not trained on, and changes nothing in the registry."""
    _, test_rows, profile = load_data(parameters.task, parameters.data, test_only=True)
    model = choose_model(parameters, profile)
    scoring, _ = resolve_metrics(parameters, test_rows, for_gate=False, after="resolve_models")
    task = TASKS[parameters.task]
    seed = task.prediction_seed(parameters)
    predictions = predict_with_model(model, test_rows, seed, unseen_only=True, after="resolve_metrics")
    for_scale = {}
    if task.stays_within_source:
        tested_rows = take_tested_rows(test_rows, predictions)
        for_scale["references"] = evaluate_references(tested_rows, scoring, parameters.gate.incumbent)
    write_report(model, evaluate_model(predictions, scoring), parameters, **for_scale)


def predict(parameters: Parameters) -> None:
    """Runs a model over a file."""
    model = choose_model(parameters)
    count = parameters.shards
    if count == 1:
        predict_file(model, parameters.data, parameters.output)
        return

    predict_one, join = predict_shard, join_shards
    is_masked = bool(parameters.data.preprocess)
    if is_masked:  # the cells go into the output unmasked, and must not stay in the store
        predict_one = predict_shard.with_options(on_failure=discard_cells_after_failure)
        join = join_shards.with_options(on_failure=discard_cells_after_failure)

    sources, cells, contents = split_input(model, parameters.data, parameters.output)
    shards = [predict_one(model, sources, index, count, id=f"shard_{index + 1}") for index in range(count)]
    join(model, shards, cells, contents, parameters.output, keep_cells=not is_masked)


def monitor(parameters: Parameters) -> None:
    """Looks for drift in a model's traffic."""
    monitor_drift(choose_model(parameters), parameters)
