from typing import Annotated

from zenml import step

from gistline_core.config.scores import GateSettings
from gistline_core.registry.pins import ModelPin
from gistline_core.registry.promotion import already_judged, apply_verdict
from gistline_core.registry.version import Version
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.gate import Verdict, judge
from materializers.records import RecordMaterializer
from steps.runtime.alerts import announce
from steps.runtime.context import open_registry, show_on_step
from steps.runtime.mirror import mirror_champion


@step(enable_cache=False, output_materializers=RecordMaterializer)
def promote_model(
    version: Version,
    candidate: Evaluation,
    base: Evaluation,
    champion: Evaluation | None,
    champion_model: ModelPin | None,
    gate: GateSettings,
    seed: int,
    promote: bool,
    lead: Evaluation | None = None,
) -> Annotated[Verdict, "verdict"]:
    """Makes the version the champion if the evidence says that it is better, and else the challenger."""
    if version.reason is not None:
        verdict = already_judged(version)
    else:
        in_use = champion_model.name if champion_model else None
        rival = f"the champion {in_use}" if in_use else "the untuned model"
        verdict = judge(candidate, champion or base, rival, lead, gate, seed)
        if not promote:
            verdict = verdict.refused(
                f"Promotion is off (--no-promote); {verdict.reason[0].lower()}{verdict.reason[1:]}"
            )
        verdict = apply_verdict(open_registry(), version, verdict, compared_with=in_use)
        if verdict.promoted:
            mirror_champion(version)
        announce(f"gistline: {version} was {'promoted' if verdict.promoted else 'not promoted'}", verdict.reason)
    show_on_step(verdict.model_dump())
    return verdict
