"""A pipeline of a user's own, made of the single steps as the manual lists them."""

from pathlib import Path

import pytest
import tiny

from gistline.launch.stack import connected
from gistline_core.models.folder import read_manifest
from gistline_core.scoring.metrics.metric import Scoring


@pytest.fixture
def steps(champion):
    with connected():
        from gistline import steps

        yield steps


def test_the_single_steps_train_promote_and_report(steps, tiny_model, orders, name):
    from zenml import pipeline

    @pipeline
    def own(parameters: steps.Parameters):
        splits, test_rows, profile = steps.load_data(parameters.task, parameters.data)
        base, untuned, champion, decoding, _ = steps.resolve_models(parameters, profile, splits, {"max_new_tokens": 11})
        scoring, _ = steps.resolve_metrics(parameters, test_rows)
        tokenized, _ = steps.tokenize_data(splits, base, 0.05)
        weights, _ = steps.train_model(tokenized, splits, base, parameters.train, False, None)
        model = steps.package_model(weights, decoding)
        tested = [
            steps.evaluate_model(steps.predict_with_model(one, test_rows), scoring)
            for one in (model, untuned, champion)
        ]
        comparison = steps.compare_models(*tested, parameters)
        verdict = steps.promote_model(steps.register_model(model, comparison, name), comparison, True)
        steps.write_report(verdict, comparison, parameters)

    settings = tiny.QUICK | {"data.path": str(orders), "model.name": str(tiny_model()), "name": name}
    result = steps.result_of(own(steps.parameters_for("summarize", settings)))
    assert result.promoted
    assert result.rows["train"] == 96
    assert result.train["steps"] == 60
    assert read_manifest(Path(result.model_dir)).decoding.max_new_tokens == 11


ANSWERS_STEP = """
from zenml import step

from gistline_core.scoring.predictions import Prediction, Predictions
from materializers import RecordMaterializer


@step(output_materializers=RecordMaterializer, enable_cache=False)
def answers(text: str) -> Predictions:
    sources = [f"order {'a' * size} ships soon" for size in range(30)]
    return Predictions(rows=[Prediction(source=source, references=["it ships soon"], text=text) for source in sources])
"""


def test_compare_models_refuses_a_less_faithful_candidate_whatever_made_the_champions_evaluation(
    steps, name, tmp_path, monkeypatch
):
    from zenml import pipeline

    (tmp_path / "own_steps.py").write_text(ANSWERS_STEP)  # ZenML imports a step by its module's name.
    monkeypatch.syspath_prepend(tmp_path)
    from own_steps import answers

    @pipeline
    def own(parameters: steps.Parameters):
        scoring = Scoring(metrics=["rougeL", "unsupported"])
        texts = ("it ships soon for 99", "order", "ships")
        steps.compare_models(*(steps.evaluate_model(answers(text), scoring) for text in texts), parameters)

    run = own(steps.parameters_for("summarize", {"name": name}))
    verdict = run.steps["compare_models"].output.load().verdict
    assert [check.name for check in verdict.checks if not check.passed] == ["as_faithful"]
    assert verdict.reason.startswith("It is less faithful than the champion")
