"""The steps that register a model in MLflow and promote it."""

from typing import Annotated

from zenml import get_step_context, step

from gistline_core.config import GateSettings, Parameters
from gistline_core.models.folder import ModelFolder, read_manifest
from gistline_core.promotion.champion import apply_verdict, is_news
from gistline_core.promotion.comparison import Comparison
from gistline_core.promotion.guards import verdict_on_new_guard, with_guard_check
from gistline_core.promotion.jobs import Challenge
from gistline_core.promotion.required_review import store_sample
from gistline_core.promotion.verdict import PromotionOn, SameJob, Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.registration import register
from gistline_core.registry.version import Lineage, Version
from gistline_core.report.upkeep import refreshing_ended_waits
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, Evaluation
from materializers import RecordMaterializer
from steps.runtime.alerts import announce_verdict
from steps.runtime.context import input_hash, open_registry, scratch, show_on_step, show_verdict
from steps.runtime.model_versions import mirror_champion, mirror_version
from steps.runtime.resources import step_device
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
def promote_model(
    version: Version, comparison: Comparison, promote: bool, parameters: Parameters | None = None
) -> Annotated[Verdict, "verdict"]:
    """Makes the version the champion if it has passed the gate and `promote` is on, and else the challenger.

    Returns the final verdict, which is announced unless it only repeats how the version stood. `parameters` tell
    whether the run asked for another guard for the champion.
    """
    registry = open_registry()
    version = registry.get(str(version))  # the artifact lacks the manifest and the checksums
    verdict = verdict_on_new_guard(registry, version, comparison.verdict, parameters) if parameters else None
    if not verdict:
        verdict = with_guard_check(registry, version, _with_job_check(registry, version, comparison))
    store_sample(registry, version, verdict, comparison.path / PREDICTIONS_FILE)
    with refreshing_ended_waits(registry, version.name):
        verdict = apply_verdict(registry, version, verdict.with_check(PromotionOn(passed=promote)))
    if verdict.promoted:
        mirror_champion(version)
    if is_news(verdict, version):
        announce_verdict(str(version), verdict)
    show_verdict(verdict)
    return verdict


def _with_job_check(registry: Registry, version: Version, comparison: Comparison) -> Verdict:
    """The comparison's verdict, with the check on the champion's job if it would promote without having had one.

    That is so in a user's own pipeline of single steps, which has no `challenge_champion`.
    """
    verdict = comparison.verdict
    if not verdict.may_promote or not verdict.champion or verdict.first(SameJob):
        return verdict
    model = registry.folder(version)
    challenge = Challenge.of_model(registry, registry.get(verdict.champion), model, comparison, scratch())
    return verdict.with_check(challenge.check(model, GateSettings(), seed=0, device=step_device()))
