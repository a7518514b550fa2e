from typing import Annotated

from mlflow.exceptions import MlflowException
from zenml import get_step_context, step

from gistline_core.config.run import Parameters
from gistline_core.errors import GistlineError
from gistline_core.inference.manifest import Manifest
from gistline_core.registry.registration import register
from gistline_core.registry.tracking import log_scores, log_settings
from gistline_core.registry.version import Lineage, Version
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, Evaluation
from gistline_core.training.job import TrainingRecord
from gistline_core.training.packaging import ModelFolder
from materializers.records import RecordMaterializer
from steps.runtime.context import input_hash, open_registry, resolved_config, show_on_step
from steps.runtime.mirror import mirror_version


@step(enable_cache=False, output_materializers=RecordMaterializer)
def register_model(
    model: ModelFolder, evaluation: Evaluation, training: TrainingRecord, parameters: Parameters
) -> Annotated[Version, "registered_version"]:
    """Logs the run to MLflow and adds a version, unless one holds this very model already."""
    context, registry, scores = get_step_context(), open_registry(), evaluation.summary.values
    origin = Manifest.read(model.path).model_dump()
    lineage = Lineage(fingerprint=input_hash("model"), zenml_run_id=str(context.pipeline_run.id), **origin)

    def describe_run(run_id: str) -> None:
        log_settings(registry, run_id, resolved_config(parameters))
        log_scores(registry, run_id, scores, training.history)
        registry.client.log_artifact(run_id, str(evaluation.path / PREDICTIONS_FILE))

    name, run_name = parameters.registered_name, context.pipeline_run.name
    try:
        version = register(registry, name, model.path, lineage, scores, describe_run, run_name)
    except (MlflowException, OSError) as error:
        raise GistlineError(
            f"Registering the model failed: {str(error).replace(registry.uri, registry.address)[:300]}\n"
            "The trained model is kept, and the same command tries again without retraining."
        ) from error
    if is_new := version.zenml_run_id == lineage.zenml_run_id:
        mirror_version(version, [artifacts[0].id for artifacts in context.inputs.values()])
    show_on_step({"version": str(version), "new": is_new, "mlflow_run_id": version.mlflow_run_id})
    return version
