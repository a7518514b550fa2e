"""Checks a request and says what it would take. Nothing is trained or stored, and no weights are fetched."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from gistline.launch.request import Request
from gistline.launch.stack import find_registry
from gistline_core.batch.input_file import InputFile
from gistline_core.batch.output_file import OutputFile
from gistline_core.config import Parameters, Steps
from gistline_core.data.loading import load_splits
from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import pin_model
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.preparation import check_columns, pin_metrics
from gistline_core.tasks import TASKS
from gistline_core.tasks.model_setup import set_up
from gistline_core.tasks.tokenization import tokenize
from gistline_core.training.job import with_epochs
from gistline_core.training.resources import check_resources


def dry_run(request: Request) -> dict[str, Any]:
    config = request.resolve()
    for step in Steps.model_fields:
        try:
            check_resources(step, config.resources(step))
        except InputError as error:  # the run may be meant for another machine
            log.warning(str(error).splitlines()[0])
    resolved = config.model_dump(mode="json", exclude={"steps", "settings"})
    resolved |= config.model_dump(mode="json", include={"steps", "settings"}, exclude_defaults=True)
    with TemporaryDirectory(prefix="gistline-") as folder:
        return {"config": resolved, **_plan(request, config.parameters, Path(folder))}


def _plan(request: Request, parameters: Parameters, folder: Path) -> dict[str, Any]:
    spec, registry = TASKS[parameters.task].columns, find_registry(request.stack)
    if request.pipeline == "monitor":
        return {"rows": {}, "facts": {"Model": pin_model(parameters.model, registry).name}}
    if request.pipeline == "predict":
        stored = stored_manifest(pin_model(parameters.model, registry).fetch(registry, weights=False))
        with Path(os.devnull).open("wb") as nowhere:
            rows = InputFile(parameters.data, spec, stored.inputs if stored else None).spool(nowhere, nowhere).rows
        return {
            "rows": {"predicted": rows},
            "facts": {"Rows": f"{rows:,}", "Output": str(OutputFile(parameters.output or ""))},
        }
    splits, profile = load_splits(parameters.data, spec, folder, test_only=request.pipeline == "evaluate")
    for warning in profile.warnings:
        log.warning(warning)
    score = parameters.test_scores
    check_columns(splits["test"], score.slices, parameters.gate.incumbent)
    # Without faithfulness, whose judge would be downloaded.
    pin_metrics(score.model_copy(update={"metrics": [one for one in score.metrics if not metric_for(one).needs_judge]}))
    if request.pipeline == "evaluate":
        return {"rows": profile.rows, "facts": dict(profile.facts())}

    pin = set_up(pin_model(parameters.model, registry), registry, parameters, profile, splits)
    base, scratch = pin.fetch(registry, weights=False), Path(mkdtemp(dir=folder))
    tokenized, tokens = tokenize(splits, base, pin.manifest_in(base), scratch, parameters.model.max_unknown_share)

    from gistline_core.training.estimate import estimate_training

    plan = estimate_training(base, tokenized, with_epochs(parameters.train, splits), parameters.train.processes or 1)
    facts = dict(profile.facts() + tokens.facts()) | {
        "Model": f"{pin.name} ({pin.revision[:8]}), {plan.parameters / 1e6:,.0f} million parameters",
        "Training": f"{plan.steps:,} steps of {plan.effective_batch} examples",
        "Memory": f"roughly {plan.memory_gb:g} GB a process",
    }
    return {"rows": profile.rows, "plan": plan.model_dump(), "facts": facts}
