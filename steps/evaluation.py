"""The steps that score a model and its baselines, and the step that compares them."""

from typing import Annotated

from zenml import step
from zenml.materializers import BuiltInMaterializer

from gistline_core.config import Parameters
from gistline_core.data.readers.origin import TEACHER_SUMMARY
from gistline_core.data.rows import Rows, Splits, columns_of, row_writer
from gistline_core.files import link_folder
from gistline_core.inference.device import Device
from gistline_core.models.folder import ModelFolder
from gistline_core.models.pins import ModelPin
from gistline_core.promotion.comparison import Comparison
from gistline_core.promotion.gate import decide
from gistline_core.promotion.jobs import Challenge
from gistline_core.promotion.pair import Pair
from gistline_core.promotion.required_review import with_review_asked
from gistline_core.promotion.tries import count_tries, models_tried, sketch_of
from gistline_core.promotion.verdict import Rival, SameJob
from gistline_core.registry.registration import tuned_model
from gistline_core.scoring.baselines import (
    are_references,
    has_teachers_text,
    incumbent_predictions,
    is_by_teacher,
    lead_predictions,
    reference_predictions,
)
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.metrics.descriptive import OMITTED, WORDS
from gistline_core.scoring.metrics.metric import Scoring
from gistline_core.scoring.predictions import Predictions
from gistline_core.scoring.timing import Timings
from materializers import ComparisonMaterializer, EvaluationMaterializer, RecordMaterializer, RowsMaterializer
from steps.runtime.cache_keys import keyed_on, scoring_code
from steps.runtime.context import input_hash, open_registry, scratch, show_on_step, show_verdict
from steps.runtime.resources import step_device
from steps.runtime.stored_weights import check_weights

_evaluation_step = step(
    cache_policy=keyed_on(scoring_code), output_materializers=(EvaluationMaterializer, BuiltInMaterializer)
)


@_evaluation_step
def evaluate_model(predictions: Predictions | None, settings: Scoring) -> Annotated[Evaluation | None, "evaluation"]:
    """Scores each row of one system's predictions. Returns None without predictions, as for a missing champion."""
    return _evaluate(predictions, settings) if predictions else None


@_evaluation_step
def evaluate_lead(
    validation_rows: Rows, test_rows: Rows, metric: str, settings: Scoring
) -> Annotated[Evaluation, "evaluation"]:
    """Scores the lead baseline, which takes each source's first sentences as its summary."""
    return _evaluate(lead_predictions(validation_rows, test_rows, metric, settings), settings)


@_evaluation_step
def evaluate_incumbent(test_rows: Rows, column: str, settings: Scoring) -> Annotated[Evaluation, "evaluation"]:
    """Scores the outputs of the system that is in use today, which are in `column` of the test rows."""
    return _evaluate(incumbent_predictions(test_rows, column), settings)


@step(enable_cache=False, output_materializers=RowsMaterializer)
def take_tested_rows(test_rows: Rows, predictions: Predictions) -> Annotated[Rows, "tested_rows"]:
    """Returns the test rows that have a prediction, so that other systems are scored and judged on the same ones."""
    if not predictions.rows_left_out:
        return test_rows
    keys = {row.key for row in predictions.rows}
    tested = Rows(scratch() / test_rows.path.name)
    with row_writer(tested, test_rows.table().schema) as write:
        for row in test_rows:
            if row["key"] in keys:
                write(row)
    return tested


@_evaluation_step
def evaluate_references(
    test_rows: Rows, settings: Scoring, incumbent: str | None = None
) -> Annotated[Evaluation, "evaluation"]:
    """Scores the references themselves. They give a scale for the model's scores, and the judge is tried on them.

    An LLM's outputs that are other than the references are scored too, and stored with them. Those are in the column
    `incumbent`, or else are the teacher's.
    """
    references = _evaluate(reference_predictions(test_rows), settings, with_trial=True)
    cells = [columns_of(row) for row in test_rows]
    if incumbent or (any(map(has_teachers_text, cells)) and not all(map(is_by_teacher, cells))):
        outputs = incumbent_predictions(test_rows, incumbent or TEACHER_SUMMARY)
        link_folder(_evaluate(outputs, settings, show=False).path, references.path / "incumbent")
    return references


@step(enable_cache=False, output_materializers=(RecordMaterializer, BuiltInMaterializer))
def challenge_champion(
    model: ModelFolder, champion: ModelPin | None, splits: Splits, settings: Scoring, parameters: Parameters
) -> tuple[Annotated[Scoring, "gate_scoring"], Annotated[SameJob | None, "job_check"]]:
    """Works out what it takes for the model to replace the champion, if it is not that champion itself.

    Returns the settings by which both are scored, and the check that the model can do the champion's job.
    """
    device = step_device()
    if settings.judge_pin:
        # The judge's precision follows from the device, so scores from another kind must not come from the cache.
        settings = settings.model_copy(update={"device": Device(device.kind)})
    if champion is None or champion.revision == input_hash("model"):
        return settings, None

    check_weights(model, "model")
    registry = open_registry()
    challenge = Challenge.of_splits(registry, registry.get(champion.name), splits, scratch())
    job = challenge.check(model.path, parameters.gate, parameters.score.seed, device)
    if job.passed and job.relation != "user_against_sample":  # otherwise the judge decides nothing
        settings = settings.against_champion(parameters.score)
    return settings, job


@step(enable_cache=False, output_materializers=ComparisonMaterializer)
def compare_models(
    candidate: Evaluation,
    base: Evaluation,
    champion: Evaluation | None,
    parameters: Parameters,
    lead: Evaluation | None = None,
    incumbent: Evaluation | None = None,
    job: SameJob | None = None,
    timings: Timings | None = None,
) -> Annotated[Comparison, "comparison"]:
    """Runs the gate on the candidate, and returns the verdict together with the evaluations.

    The candidate's rival is the champion, or else the incumbent, or else the untuned model. `job` comes from
    `challenge_champion`, and `timings` from `time_models`.
    """
    gate = parameters.gate
    name = parameters.registered_name
    registry = open_registry()

    if champion:
        versions = (
            str(version) for version in registry.versions(name) if version.fingerprint == champion.summary.model
        )
        pair = Pair(candidate, champion)
        rival = Rival(kind="champion", name=next(versions, None))
    elif incumbent:
        pair = Pair(candidate, incumbent)
        rival = Rival(kind="incumbent", name=incumbent.summary.method.get("column"))
    else:
        pair = Pair(candidate, base)
        rival = Rival(kind="untuned", name=tuned_model(registry, parameters.model.name))

    test_rows = sketch_of(row["source"] for row in candidate.predictions())
    tries = 1
    if gate.count_tries:
        tries = min(
            count_tries(registry, name, rival.name if champion else None, test_rows, fingerprint)
            for fingerprint in models_tried(registry, candidate.summary.model, parameters)
        )

    if rival.kind == "incumbent":
        timings = None  # they are of the untuned model, and a column of outputs cannot be timed
    score = parameters.score
    verdict = decide(
        pair, rival, gate, lead, score.seed, score.slices, tries, incumbent=incumbent, job=job, timings=timings
    )
    verdict = with_review_asked(verdict, gate)
    verdict.test_rows = test_rows
    show_verdict(verdict)
    return Comparison.gather(
        scratch(), candidate, verdict, base=base, champion=champion, lead=lead, incumbent=incumbent
    )


def _evaluate(predictions: Predictions, settings: Scoring, with_trial: bool = False, show: bool = True) -> Evaluation:
    """Scores the predictions on the step's device, may show the scores in the dashboard, and returns the evaluation."""
    on_device = settings.model_copy(update={"device": step_device()})
    if are_references(predictions.method):
        on_device = _without_references(on_device)
    evaluation = Evaluation.write(scratch(), predictions, on_device, with_trial)
    if show:
        show_on_step({"scores": evaluation.summary.values, **predictions.method})
    return evaluation


def _without_references(settings: Scoring) -> Scoring:
    """The settings with only the metrics that read no reference: those that read the source, and the length."""
    metrics = [
        name for name in settings.metrics if name == WORDS or (metric_for(name).needs_source and name != OMITTED)
    ]
    return settings.model_copy(update={"metrics": metrics, "extra_metrics": []})
