"""Checks a request and says what it would take. Nothing is trained or stored, and no weights are fetched."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from gistline.launch.request import Request
from gistline.launch.stack import find_registry
from gistline_core.batch.input_file import InputFile
from gistline_core.batch.output_file import OutputFile
from gistline_core.config import Parameters, Resources, RunConfig, Steps
from gistline_core.data.loading import load_splits
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Splits
from gistline_core.errors import InputError
from gistline_core.inference.device import resolve_device
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import pin_model
from gistline_core.promotion.jobs import warn_of_another_job
from gistline_core.registry.client import Registry
from gistline_core.registry.forgetting.ledger import all_forgotten
from gistline_core.registry.privacy import check_training
from gistline_core.registry.requirements import check_can_register
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.preparation import check_columns, how_to_get_a_decision, pin_metrics
from gistline_core.tasks import TASKS
from gistline_core.tasks.model_setup import set_up
from gistline_core.tasks.tokenization import tokenize
from gistline_core.training.budget import fit_to_budget
from gistline_core.training.job import with_epochs
from gistline_core.training.resources import check_resources
from gistline_core.training.speed import core_speed, describe_machine


def dry_run(request: Request) -> dict[str, Any]:
    """Checks a request, and returns what `--dry-run` shows.

    The keys are `config` (the resolved configuration), `rows` (row counts), `facts` (texts by label) and, for a
    pipeline that trains, `plan` (the estimate of steps and memory) and `teacher` (its requests, tokens and cost).
    """
    config = request.resolve()
    for step in Steps.model_fields:
        try:
            check_resources(step, config.resources(step))
        except InputError as error:  # the run may be meant for another machine
            log.warning(str(error).splitlines()[0])

    resolved = config.model_dump(mode="json", exclude={"steps", "settings"})
    resolved |= config.model_dump(mode="json", include={"steps", "settings"}, exclude_defaults=True)
    with TemporaryDirectory(prefix="gistline-") as folder:
        return {"config": resolved, **_plan(request, config, Path(folder))}


def _plan(request: Request, config: RunConfig, folder: Path) -> dict[str, Any]:
    """The `rows` and `facts` of a dry run, and for a training its `plan`. Temporary files go into `folder`."""
    parameters = config.parameters
    spec = TASKS[parameters.task].columns
    registry = find_registry(request.stack)
    if request.pipeline == "monitor":
        return {"rows": {}, "facts": {"Model": pin_model(parameters.model, registry).name}}
    if request.pipeline == "predict":
        return _plan_prediction(parameters, registry)

    test_only = request.pipeline == "evaluate"
    if not test_only:
        check_can_register(registry)
    has_teacher = bool(parameters.teacher.name) and not test_only
    splits, profile = load_splits(parameters.data, spec, folder, test_only, all_forgotten(registry), has_teacher)
    if has_teacher:
        from gistline_core.batch.teacher.splits import plan_labels

        splits, profile, estimate = plan_labels(splits, profile, parameters, registry, Path(mkdtemp(dir=folder)))
    for warning in profile.warnings:
        log.warning(warning)
    _check_scoring(parameters, splits)
    if test_only:
        return {"rows": profile.rows, "facts": dict(profile.facts())}
    warn_of_another_job(registry, parameters, splits, Path(mkdtemp(dir=folder)))
    plan = _plan_training(parameters, config.resources("train_model"), registry, splits, profile, folder)
    if has_teacher and (advice := how_to_get_a_decision(parameters, splits.with_columns("test"))):
        log.info(advice)
    if has_teacher:
        plan["teacher"] = estimate.model_dump()
        plan["facts"] |= estimate.facts(parameters.teacher.max_requests)
    return plan


def _plan_prediction(parameters: Parameters, registry: Registry) -> dict[str, Any]:
    """The `rows` and `facts` of the predict pipeline. The whole input is read, to count its rows."""
    spec = TASKS[parameters.task].columns
    stored = stored_manifest(pin_model(parameters.model, registry).fetch(registry, weights=False))
    source = InputFile(parameters.data, spec, stored.inputs if stored else None, stored.llm_prompt if stored else None)
    with Path(os.devnull).open("wb") as nowhere:
        rows = source.spool(nowhere, nowhere).rows
    return {
        "rows": {"predicted": rows},
        "facts": {"Rows": f"{rows:,}", "Output": str(OutputFile(parameters.output or "", source.files))},
    }


def _check_scoring(parameters: Parameters, splits: Splits) -> None:
    """Raises InputError if the test rows lack a column that scoring needs, or if a metric cannot be used."""
    score = parameters.test_scores
    check_columns(splits.with_columns("test"), score.slices, parameters.gate.incumbent)
    # Faithfulness is left out, because pinning it would download its judge.
    metrics = [name for name in score.metrics if not metric_for(name).needs_judge]
    pin_metrics(score.model_copy(update={"metrics": metrics}))


def _plan_training(
    parameters: Parameters, resources: Resources, registry: Registry, splits: Splits, profile: Profile, folder: Path
) -> dict[str, Any]:
    """The `rows`, `plan` and `facts` of a training. The splits are tokenized into `folder` for the estimate."""
    check_training(registry, parameters)
    time_facts = {}
    if parameters.minutes and parameters.train.trains:
        device = resolve_device(resources.gpu_count, resources.cpu_count)
        machine = describe_machine(device, core_speed(), parameters.train.precision, resources.memory_bytes)
        parameters, time_plan = fit_to_budget(parameters, splits, machine, registry)
        time_facts = {"Plan": time_plan.text}

    pin = set_up(pin_model(parameters.model, registry), registry, parameters, profile, splits)
    base = pin.fetch(registry, weights=False)
    scratch = Path(mkdtemp(dir=folder))
    tokenized, tokens = tokenize(splits, base, pin.manifest_in(base), scratch, parameters.model.max_unknown_share)

    from gistline_core.training.estimate import estimate_training

    plan = estimate_training(base, tokenized, with_epochs(parameters.train, splits), parameters.train.processes or 1)
    facts = dict(profile.facts() + tokens.facts()) | {
        "Model": f"{pin.name} ({pin.revision[:8]}), {plan.parameters / 1e6:,.0f} million parameters",
        "Training": f"{plan.steps:,} steps of {plan.effective_batch} examples",
        "Memory": f"roughly {plan.memory_gb:g} GB a process",
    }
    return {"rows": profile.rows, "plan": plan.model_dump(), "facts": facts | time_facts}
