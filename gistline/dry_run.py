"""Checks a request and says what it would take. Nothing is trained or stored, and no weights are fetched."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gistline.request import Request
from gistline.stack import find_registry
from gistline_core.batch.job import output_path
from gistline_core.batch.source import Source
from gistline_core.config.steps import Steps
from gistline_core.data.loading import load_splits, load_test_rows
from gistline_core.errors import InputError
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.progress import log
from gistline_core.registry.pins import pin_model
from gistline_core.registry.starting_point import new_manifest
from gistline_core.tasks import TASKS
from gistline_core.tasks.tokenized import tokenize
from gistline_core.training.machine import check_resources


def dry_run(request: Request) -> dict[str, Any]:
    config = request.config
    for step in Steps.model_fields:
        try:
            check_resources(step, config.resources(step))
        except InputError as error:  # the run may be meant for another machine
            log.warning(str(error).splitlines()[0])
    resolved = config.model_dump(mode="json", exclude={"steps", "settings"})
    resolved |= config.model_dump(mode="json", include={"steps", "settings"}, exclude_defaults=True)
    with TemporaryDirectory(prefix="gistline-") as folder:
        found = _plan(request, Path(folder)) if request.pipeline in TASKS else _count_rows(request, Path(folder))
    return {"config": resolved, **found}


def _count_rows(request: Request, folder: Path) -> dict[str, Any]:
    parameters = request.config.parameters
    if request.pipeline == "predict":
        survey = Source(parameters.data, TASKS[parameters.task].shape).survey()
        facts = {"Rows": f"{survey.rows:,}", "Output": str(output_path(parameters.output or ""))}
        return {"rows": {"predicted": survey.rows}, "facts": facts}
    _, profile = load_test_rows(parameters.data, TASKS[parameters.task].shape, folder)
    return {"rows": profile.rows, "facts": dict(profile.facts())}


def _plan(request: Request, folder: Path) -> dict[str, Any]:
    parameters = request.config.parameters
    splits, profile = load_splits(parameters.data, TASKS[parameters.task].shape, folder)
    for warning in profile.warnings:
        log.warning(warning)
    registry = find_registry(request.stack)
    pin = pin_model(parameters.model, registry)
    base = pin.fetch(registry, weights=False)
    manifest = new_manifest(pin, base, parameters, profile)
    (folder / "tokenized").mkdir()
    tokenized, tokens = tokenize(splits, Vocabulary.load(base), manifest, folder / "tokenized")
    tokens.check_spelling(manifest, parameters.model.max_unknown_share)

    from gistline_core.training.plan import plan_training

    plan = plan_training(parameters.task, base, tokenized, parameters.train, parameters.train.processes or 1)
    facts = dict(profile.facts() + tokens.facts()) | {
        "Model": f"{pin.name} ({pin.revision[:8]}), {plan.parameters / 1e6:,.0f} million parameters",
        "Training": f"{plan.steps:,} steps of {plan.effective_batch} examples",
        "Memory": f"roughly {plan.memory_gb:g} GB a process",
    }
    return {"rows": profile.rows, "plan": plan.model_dump(), "facts": facts}
