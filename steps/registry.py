"""The steps that register a model in MLflow and promote it."""

from typing import Annotated

from zenml import get_step_context, step

from gistline_core.models.folder import ModelFolder, read_manifest
from gistline_core.promotion.champion import apply_verdict
from gistline_core.promotion.comparison import Comparison
from gistline_core.promotion.verdict import PromotionOn, Verdict
from gistline_core.registry.registration import register
from gistline_core.registry.version import Lineage, Version
from gistline_core.scoring.evaluation import Evaluation
from materializers import RecordMaterializer
from steps.runtime.alerts import announce_verdict
from steps.runtime.context import input_hash, open_registry, show_on_step, show_verdict
from steps.runtime.model_versions import mirror_champion, mirror_version
from steps.runtime.stored_weights import check_weights


@step(enable_cache=False, output_materializers=RecordMaterializer)
def register_model(model: ModelFolder, evaluation: Evaluation, name: str) -> Annotated[Version, "registered_version"]:
    """Adds the model to MLflow and returns its version. A version that already holds this very model is reused."""
    check_weights(model, "model")
    context = get_step_context()
    origin = read_manifest(model.path).model_dump()
    lineage = Lineage(fingerprint=input_hash("model"), zenml_run_id=str(context.pipeline_run.id), **origin)
    version = register(open_registry(), name, model.path, lineage, evaluation.summary.values, context.pipeline_run.name)

    is_new = version.zenml_run_id == lineage.zenml_run_id
    if is_new:
        mirror_version(version, [artifacts[0].id for artifacts in context.inputs.values()])
    show_on_step({"version": str(version), "new": is_new, "mlflow_run_id": version.mlflow_run_id})
    return version


@step(enable_cache=False, output_materializers=RecordMaterializer)
def promote_model(version: Version, comparison: Comparison, promote: bool) -> Annotated[Verdict, "verdict"]:
    """Makes the version the champion if it has passed the gate and `promote` is on, and else the challenger.

    Returns the final verdict.
    """
    verdict = apply_verdict(open_registry(), version, comparison.verdict.with_check(PromotionOn(passed=promote)))
    if verdict.promoted:
        mirror_champion(version)
    if version.reason is None:  # only a version's first verdict is announced
        announce_verdict(str(version), verdict)
    show_verdict(verdict)
    return verdict
