"""The graph that `summarize`, `translate` and `mlm` share."""

from gistline_core.config.run import Parameters
from gistline_core.tasks import TASKS
from steps.evaluate_lead import evaluate_lead
from steps.evaluate_model import evaluate_model
from steps.load_data import load_data
from steps.package_model import package_model
from steps.promote_model import promote_model
from steps.register_model import register_model
from steps.resolve_models import resolve_models
from steps.tokenize_data import tokenize_data
from steps.train_model import train_model
from steps.write_report import write_report


def fine_tune(parameters: Parameters) -> None:
    """Trains a model, scores it against its baselines, registers it, and promotes it if it is better."""
    start, scores, metric = parameters.model, parameters.test_scores, parameters.gate.metric

    splits, test_rows, profile = load_data(parameters.task, parameters.data)
    base, untuned, champion = resolve_models(splits, profile, parameters)
    tokenized, tokens = tokenize_data(splits, base, start.max_unknown_share)
    weights, training = train_model(tokenized, splits, base, parameters.train, start.random_init, start.dropout)
    model = package_model(weights, parameters.generate)

    candidate = evaluate_model(model, test_rows, scores)
    baselines = {  # after training, so that what is wrong with it shows first
        "base": evaluate_model(untuned, test_rows, scores, id="evaluate_base", after="package_model"),
        "champion": evaluate_model(champion, test_rows, scores, id="evaluate_champion", after="package_model"),
    }
    if TASKS[parameters.task].has_lead_baseline:
        baselines["lead"] = evaluate_lead(splits, metric, scores, after="resolve_models")

    version = register_model(model, candidate, training, parameters)
    evidence = {"version": version, "candidate": candidate, "champion_model": champion, **baselines}
    verdict = promote_model(gate=parameters.gate, seed=scores.seed, promote=parameters.promote, **evidence)
    write_report(verdict, profile=profile, tokens=tokens, training=training, metric=metric, **evidence)
