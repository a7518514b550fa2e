"""The graph that `summarize`, `translate` and `mlm` share."""

from typing import Any

from gistline_core.config import Parameters
from gistline_core.config.search import SearchSettings
from gistline_core.scoring.metrics.length import SECONDS
from gistline_core.tasks import TASKS
from steps.budget import plan_time
from steps.evaluation import (
    challenge_champion,
    compare_models,
    evaluate_incumbent,
    evaluate_lead,
    evaluate_model,
    evaluate_references,
)
from steps.guard import choose_guard
from steps.inputs import load_data, resolve_metrics, resolve_models, take_test_rows, take_validation_rows
from steps.prediction import predict_with_model, time_models
from steps.registry import promote_model, register_model
from steps.report import write_report
from steps.search import choose_decoding, choose_trial, plan_search, run_trial
from steps.teacher import add_labels, label_rows, resolve_teacher
from steps.training import package_model, tokenize_data, train_model


def fine_tune(parameters: Parameters) -> None:
    """Reads the data, trains a model, scores it against its baselines, registers it, and promotes it if better."""
    if parameters.teacher.name:
        splits, _, profile = load_data(parameters.task, parameters.data, unlabelled=True)
        teacher = resolve_teacher(parameters, splits, profile)
        labels = label_rows(splits, teacher, parameters.cost)
        splits, test_rows, profile = add_labels(splits, profile, labels, teacher)
    else:
        splits, test_rows, profile = load_data(parameters.task, parameters.data)
    _train_and_promote(parameters, splits, test_rows, profile)


def train_and_promote(parameters: Parameters, splits: Any, profile: Any) -> None:
    """Adds all the steps that follow `load_data` to a pipeline of your own. The test rows are those of `splits`."""
    _train_and_promote(parameters, splits, take_test_rows(splits), profile)


def _train_and_promote(parameters: Parameters, splits: Any, test_rows: Any, profile: Any) -> None:
    """Adds the steps from the search and the training to the promotion and the report."""
    task = TASKS[parameters.task]
    gate = parameters.gate
    validation_rows = take_validation_rows(splits)

    chosen: Any = parameters
    train: Any = parameters.train
    if parameters.minutes and parameters.train.trains:
        chosen, train, _ = plan_time(parameters, splits)

    if parameters.search.most_trials:
        scoring, selection = resolve_metrics(parameters, test_rows, for_gate=False)
        chosen, train, dropout, _, _ = _search(parameters.search, chosen, splits, validation_rows, profile, selection)
        base, untuned, champion, decoding, other_decodings = resolve_models(chosen, profile, splits)
    else:
        dropout = parameters.model.dropout
        base, untuned, champion, decoding, other_decodings = resolve_models(chosen, profile, splits)
        # The models are resolved first, so that a wrong model name is reported before the judge is downloaded.
        scoring, selection = resolve_metrics(parameters, test_rows, for_gate=False, after="resolve_models")

    may_have_guard = parameters.guard.is_set or not parameters.train.trains  # unchanged weights keep their guard
    guard = choose_guard(untuned, decoding, parameters) if may_have_guard else None
    tokenized, _ = tokenize_data(splits, base, parameters.model.max_unknown_share, after="resolve_metrics")
    weights, _ = train_model(tokenized, splits, base, train, parameters.model.random_init, dropout)
    if parameters.search.decoding and task.ability == "generate":
        decoding, _ = choose_decoding(weights, validation_rows, decoding, other_decodings, selection)
    model = package_model(weights, decoding, guard)

    # Only the model and the champion are judged on more rows, so that the other baselines stay cached.
    gate_scoring, job = challenge_champion(model, champion, splits, scoring, parameters)

    def predict_and_evaluate(name: str, system: Any, settings: Any) -> Any:
        """Adds the two steps that test one system, and returns its evaluation."""
        seed = task.prediction_seed(parameters)
        # Tokenizing comes first, since it refuses a model that does not fit the data.
        predictions = predict_with_model(system, test_rows, seed, id=f"predict_with_{name}", after="tokenize_data")
        return evaluate_model(predictions, settings, id=f"evaluate_{name}")

    evaluations = [
        predict_and_evaluate("model", model, gate_scoring),
        predict_and_evaluate("base", untuned, scoring),
        predict_and_evaluate("champion", champion, gate_scoring),
    ]
    evidence = {"job": job}
    for_scale = {}
    if task.has_lead_baseline:
        evidence["lead"] = evaluate_lead(validation_rows, test_rows, gate.metric, scoring)
        for_scale["references"] = evaluate_references(test_rows, scoring, after="tokenize_data")
    if gate.incumbent:
        evidence["incumbent"] = evaluate_incumbent(test_rows, gate.incumbent, scoring)
    if gate.primary == SECONDS:
        evidence["timings"] = time_models(model, champion, untuned, test_rows)

    comparison = compare_models(*evaluations, parameters, **evidence)
    version = register_model(model, comparison, parameters.registered_name)
    verdict = promote_model(version, comparison, parameters.promote, parameters)
    write_report(verdict, comparison, chosen, **for_scale)


def _search(
    settings: SearchSettings, parameters: Any, splits: Any, validation_rows: Any, profile: Any, selection: Any
) -> Any:
    """Adds a search's steps, and returns the outputs of `choose_trial`.

    Trials come in waves of `search.parallel`, and each wave learns from those before it.
    """
    plan = plan_search(parameters, splits)
    numbers = range(1, settings.most_trials + 1)
    wave: list[Any] = []
    for first in range(0, len(numbers), settings.parallel):
        wave = [
            run_trial(
                plan, splits, validation_rows, profile, selection, number, wave, settings.minutes, id=f"trial_{number}"
            )
            for number in numbers[first : first + settings.parallel]
        ]
    return choose_trial(wave, parameters)
