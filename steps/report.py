"""The step that writes a run's report and its result."""

from typing import Annotated, Any

from zenml import get_step_context, step
from zenml.client import Client

from gistline_core.config import Parameters
from gistline_core.data.profile import Profile
from gistline_core.models.pins import ModelPin
from gistline_core.promotion.decision import decision_on
from gistline_core.promotion.verdict import Verdict
from gistline_core.registry.ancestry import earlier_bases
from gistline_core.registry.privacy import with_text_setting_of
from gistline_core.registry.registration import tuned_model
from gistline_core.report.contents import ReportContents
from gistline_core.report.mlflow_log import log_to_mlflow
from gistline_core.report.pages import Report, write_page
from gistline_core.report.result import RunResult
from gistline_core.report.status import status_of
from gistline_core.report.unquoted import unquoted_fields
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, Evaluation
from gistline_core.search.decoding import DecodingChoice
from gistline_core.search.trials import Search
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.budget import TimePlan
from gistline_core.training.job import TrainingRecord
from materializers import EvaluationMaterializer, RecordMaterializer, ReportMaterializer
from steps.runtime.context import input_uri, open_registry, resolved_config, scratch, show_on_run


@step(enable_cache=False, output_materializers=(ReportMaterializer, RecordMaterializer))
def write_report(
    subject: Verdict | ModelPin,
    candidate: Evaluation,
    parameters: Parameters,
    references: Evaluation | None = None,
    decoding: dict[str, Any] | None = None,
) -> tuple[Annotated[Report, "report"], Annotated[RunResult, "run_result"]]:
    """Writes the report, and returns its page and the run's result.

    `subject` is the verdict on a model that was trained, or the pin of a model that was only evaluated. The report also
    describes how the inputs came about, from the records of the steps that made them. `decoding` sets further
    `generate` keys, for the model card's recipe.
    """
    context = get_step_context()
    registry = open_registry()
    parameters = parameters.with_decoding(decoding)
    if isinstance(subject, ModelPin):
        verdict = None
        model = subject
        parameters = with_text_setting_of([model], registry, parameters)
    else:
        verdict = subject
        model = registry.pin(str(subject.model))
    if references:
        candidate = candidate.with_references(scratch(), references)

    folder = model.fetch(registry, weights=False)
    manifest = model.manifest_in(folder)
    records = _records_upstream()
    contents = ReportContents(
        model.name,
        parameters,
        manifest,
        records[Profile],
        candidate,
        verdict,
        tokens=records.get(TokenProfile),
        training=records.get(TrainingRecord),
        plan=records.get(TimePlan),
        search=records.get(Search),
        decodings=records.get(DecodingChoice),
        decision=decision_on(candidate, parameters, verdict),
        starting_model=tuned_model(registry, manifest.base_model) if verdict else None,
        earlier_bases=earlier_bases(registry, manifest),
        status=status_of(registry, model, candidate),
        run_name=context.pipeline_run.name,
    )
    report = write_page(contents, scratch())

    champion = registry.champion(model.name_and_version["name"]) if verdict else None
    result = contents.result(
        run_id=str(context.pipeline_run.id),
        champion=champion.version if champion else None,
        model_dir=str(folder),
        report=ReportMaterializer.location(context.get_output_artifact_uri("report")),
        predictions=f"{EvaluationMaterializer.location(input_uri('candidate'))}/{PREDICTIONS_FILE}",
        **model.name_and_version,
    )
    if not parameters.report.text:
        result = result.model_copy(update=unquoted_fields(contents) | {"samples": []})
    log_to_mlflow(registry, contents, report, resolved_config(parameters), context.pipeline_run.name)

    # The open-source dashboard has no pages for models, so the run itself says what came of it.
    outcome = {"promoted": result.promoted, "verdict": result.reason} if verdict else {}
    baselines = {f"baseline_{key}": scores for key, scores in result.baselines.items()}
    remarks = {"truth": result.truth, "next_step": result.next_step, "warnings": result.warnings or None}
    if result.decision:
        remarks["decision"] = f"{result.decision.answer} {result.decision.reason}"
    show_on_run({"model": model.name, **outcome, **remarks, "scores": result.metrics, **baselines})
    return report, result


def _records_upstream() -> dict[type, Any]:
    """The descriptive records of the steps that this step depends on, by type.

    Where two steps have a record of the same type, that of the nearer step is used.
    """
    context = get_step_context()
    steps = Client().get_pipeline_run(context.pipeline_run.id).steps
    snapshot = context.pipeline_run.snapshot  # it has every step's spec, each of which `steps` would fetch alone
    assert snapshot, "a running pipeline has its snapshot"
    kinds = {kind.__name__: kind for kind in (Profile, TimePlan, TokenProfile, TrainingRecord, Search, DecodingChoice)}
    records: dict[type, Any] = {}
    upstream = [context.step_name]
    for name in upstream:  # the list grows during the loop, which makes this a breadth-first walk
        spec = snapshot.step_configurations[name].spec
        upstream += [earlier for earlier in spec.upstream_steps if earlier not in upstream]
        for artifact, *_ in steps[name].outputs.values():
            kind = kinds.get(artifact.data_type.attribute or "")
            if kind and kind not in records:
                records[kind] = artifact.load()
    return records
