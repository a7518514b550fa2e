"""The step that looks for drift in a model's traffic."""

from typing import Annotated

from zenml import get_step_context, step
from zenml.client import Client

from gistline_core.config import Parameters
from gistline_core.data.server_records import record_folder
from gistline_core.errors import InputError, withholding_messages
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import ModelPin
from gistline_core.monitoring.drift import Drift
from gistline_core.monitoring.traffic import FEWEST_ROWS, Case, find_drift, sample, tested_cases, traffic_cases
from gistline_core.registry.forgetting.ledger import all_forgotten
from gistline_core.registry.privacy import with_text_setting_of
from gistline_core.registry.version import Version
from gistline_core.report.pages import Report, write_drift_page
from gistline_core.report.result import RunResult
from materializers import RecordMaterializer, ReportMaterializer
from steps.runtime.alerts import announce
from steps.runtime.context import open_registry, scratch, show_on_run
from steps.runtime.resources import step_device


@step(enable_cache=False, output_materializers=(ReportMaterializer, RecordMaterializer))
def monitor_drift(
    model: ModelPin, parameters: Parameters
) -> tuple[Annotated[Report, "report"], Annotated[RunResult, "run_result"]]:
    """Compares a model's traffic with its training and test rows, and sends a notice if the traffic has drifted.

    Returns the report page and the run's result.
    """
    if model.origin != "registry":
        raise InputError(
            f"{model.name} is not a registered model, so gistline does not know what it was trained on.\n"
            "Monitor a registered model: NAME or NAME@N."
        )

    context = get_step_context()
    registry = open_registry()
    version = registry.get(model.name)
    predictor = load_predictor(model.fetch(registry), model.manifest, step_device())

    with withholding_messages(parameters.data.preprocess):
        traffic = traffic_cases(parameters.data, model.name, predictor)
    forgotten = all_forgotten(registry)
    traffic = [case for case in traffic if not forgotten.covers(case.source, [])]
    tested = tested_cases(registry, version)
    trained = _training_cases(version)
    warnings = []
    if not trained:
        warnings.append(f"The training rows of {version} are not in this ZenML store, so its test rows stand in.")
        trained = tested
    if len(trained) < 2:
        raise InputError(f"{version} has too few stored rows to compare the traffic with. Train it again on more rows.")

    if len(traffic) >= FEWEST_ROWS:
        drift = find_drift(predictor, trained, tested, traffic)
    elif record_folder(parameters.data.path):  # a server with little traffic must not make a scheduled run fail
        drift = Drift(detected=False, checks=[], unusual=[])
    else:
        raise InputError(f"The data has {len(traffic)} different texts, and at least {FEWEST_ROWS} are needed.")

    quotes = with_text_setting_of([model], registry, parameters).report.text
    if not quotes:
        drift = drift.unquoted()

    result = RunResult(
        run_id=str(context.pipeline_run.id),
        **model.name_and_version,
        drift=drift,
        reason=drift.reason,
        warnings=warnings,
        rows={"monitored": len(traffic), "train": len(trained), "test": len(tested)},
        report=ReportMaterializer.location(context.get_output_artifact_uri("report")),
    )
    show_on_run({"model": model.name, "drift": drift.detected, "verdict": drift.reason, "rows": len(traffic)})
    if drift.detected:
        announce(f"gistline: the traffic of {model.name} has drifted", drift.reason)
    return write_drift_page(result, quotes, scratch(), context.pipeline_run.name), result


def _training_cases(version: Version) -> list[Case]:
    """A sample of the sources that the version was trained on. Empty if this ZenML store does not hold them."""
    try:
        splits = Client().get_pipeline_run(version.zenml_run_id).steps["tokenize_data"].inputs["splits"][0].load()
    except (KeyError, FileNotFoundError):
        return []
    return sample(Case(row["source"]) for row in splits["train"])
