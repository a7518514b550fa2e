"""The graph that `summarize`, `translate` and `mlm` share."""

from typing import Any

from gistline_core.config import Parameters
from gistline_core.tasks import TASKS
from steps.evaluation import compare_models, evaluate_incumbent, evaluate_lead, evaluate_model, evaluate_references
from steps.inputs import load_data, resolve_metrics, resolve_models, take_test_rows
from steps.prediction import predict_with_model
from steps.registry import promote_model, register_model
from steps.report import write_report
from steps.search import choose_decoding, choose_trial, plan_search, run_trial
from steps.training import package_model, tokenize_data, train_model


def fine_tune(parameters: Parameters, decoding: dict[str, Any]) -> None:
    splits, test_rows, profile = load_data(parameters.task, parameters.data)
    _train_and_promote(parameters, decoding, splits, test_rows, profile)


def train_and_promote(parameters: Parameters, splits: Any, profile: Any) -> None:
    """All that follows `load_data`, for a pipeline of your own. The test rows are those of `splits`."""
    decoding = parameters.generate.model_dump(exclude_unset=True)
    _train_and_promote(parameters, decoding, splits, take_test_rows(splits), profile)


def _train_and_promote(
    parameters: Parameters, decoding: dict[str, Any], splits: Any, test_rows: Any, profile: Any
) -> None:
    """Trains a model, scores it against its baselines, registers it, and promotes it if it is better."""
    task, start, gate = TASKS[parameters.task], parameters.model, parameters.gate
    chosen, train, dropout = parameters, parameters.train, start.dropout
    if searches := parameters.search.most_trials:
        scores, selection = resolve_metrics(parameters, test_rows)
        chosen, train, dropout, decoding, *_ = search(parameters, decoding, splits, profile, selection)
    base, untuned, champion, tuned_decoding, other_decodings = resolve_models(chosen, profile, splits, decoding)
    if not searches:  # a wrong model name shows before the judge is downloaded
        scores, selection = resolve_metrics(parameters, test_rows, after="resolve_models")
    tokenized, _ = tokenize_data(splits, base, start.max_unknown_share, after="resolve_metrics")
    weights, _ = train_model(tokenized, splits, base, train, start.random_init, dropout)
    if parameters.search.decoding and task.ability == "generate":
        tuned_decoding, _ = choose_decoding(weights, splits, tuned_decoding, other_decodings, selection)
    model = package_model(weights, tuned_decoding)

    def test(name: str, system: Any) -> Any:  # a model that does not fit the data is refused first
        seed = task.prediction_seed(parameters)
        predictions = predict_with_model(system, test_rows, seed, id=f"predict_with_{name}", after="tokenize_data")
        return evaluate_model(predictions, scores, id=f"evaluate_{name}")

    systems = test("model", model), test("base", untuned), test("champion", champion)
    others, for_scale = {}, {}
    if task.has_lead_baseline:
        others["lead"] = evaluate_lead(splits, test_rows, gate.metric, scores)
        for_scale["references"] = evaluate_references(test_rows, scores, after="tokenize_data")
    if gate.incumbent:
        others["incumbent"] = evaluate_incumbent(test_rows, gate.incumbent, scores)
    comparison = compare_models(*systems, parameters, **others)
    version = register_model(model, comparison, parameters.registered_name)
    verdict = promote_model(version, comparison, parameters.promote)
    write_report(verdict, comparison, chosen, decoding=decoding, **for_scale)


def search(parameters: Parameters, decoding: dict[str, Any], splits: Any, profile: Any, selection: Any) -> Any:
    """Trials come in waves of `search.parallel`, and each wave learns from those before it."""
    settings, plan, wave = parameters.search, plan_search(parameters, decoding), list[Any]()
    numbers = range(1, settings.most_trials + 1)
    for first in range(0, len(numbers), settings.parallel):
        wave = [
            run_trial(plan, splits, profile, selection, number, wave, settings.minutes, id=f"trial_{number}")
            for number in numbers[first : first + settings.parallel]
        ]
    return choose_trial(plan, wave, parameters)
