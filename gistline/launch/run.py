"""Hands a request to ZenML, and reads the result back."""

import os
import secrets
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any

from gistline.launch.request import Request
from gistline.launch.secret_checks import check_secrets_reach_their_steps
from gistline.launch.stack import check_not_shadowed, connected, find_registry, is_own_stack
from gistline.launch.stack_checks import check_stack
from gistline.launch.step_placement import zenml_options
from gistline_core.addresses import variables_in
from gistline_core.config import SPLITS, RunConfig
from gistline_core.data.corrections import read_corrections
from gistline_core.data.loading import clean_rows
from gistline_core.data.profile import Profile
from gistline_core.data.readers.paths import printable, shown
from gistline_core.data.unlabelled import find_pairs, find_texts
from gistline_core.errors import InputError, Withheld, explaining_failed_writes
from gistline_core.registry.privacy import check_training
from gistline_core.registry.requirements import check_can_register
from gistline_core.report.result import RunResult
from gistline_core.tasks import TASKS


@explaining_failed_writes()
def run_request(request: Request) -> RunResult:
    """Checks a request, runs its pipeline on ZenML, and returns the result."""
    config = request.resolve()
    if config.schedule:
        raise InputError("These settings have a `schedule`. Create it with the command line, or set it to None.")
    check_not_shadowed()
    if is_own_stack(request.stack):  # a mistyped path or column should not wait for ZenML to start
        check_data(request.pipeline, config)
        if request.pipeline in TASKS:
            registry = find_registry()
            check_can_register(registry)
            check_training(registry, config.parameters)

    with connected(request.stack) as client:
        from gistline.launch.killed_runs import marked_alive
        from steps.runtime.resources import runs_in_this_process

        check_stack(config, client)
        name = config.parameters.name or request.pipeline
        run_name = f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        pipeline, arguments = configured_pipeline(request.pipeline, config, run_name=run_name)

        runs_here = runs_in_this_process(client.active_stack.orchestrator)
        try:
            with marked_alive(run_name) if runs_here else nullcontext():
                run = pipeline(**arguments)
        except Withheld as stored:  # the run is over, so the whole error reaches only the caller
            raise stored.original or stored from None
        return result_of(run)


def check_data(pipeline: str, config: RunConfig) -> None:
    """Raises InputError if this machine cannot find the training files, or if the first local one lacks the columns.

    For a pipeline that does not train, only the spelling of the paths is checked.
    """
    settings = config.parameters.data
    for key in ("path", *SPLITS, "corrections"):
        for path in settings.files_of(key):
            if printable(path) != path:
                raise InputError(f"{shown(path)}: a run cannot store a name that is not UTF-8.\nRename the file.")
    if pipeline not in TASKS:
        return
    if any(name not in os.environ for name in variables_in(settings)):  # the step may get it from a ZenML secret
        return

    spec = TASKS[pipeline].columns
    unlabelled = bool(config.parameters.teacher.name)
    find = find_texts if unlabelled else find_pairs
    tables = next(iter(find(settings, spec, warnings=[]).values()))
    # Only plain files are read: a remote one would be downloaded, and reading a pipe would empty it.
    if all(Path(path).is_file() for path in tables[0].paths):
        # Applying the corrections would read the whole table.
        uncorrected = settings.model_copy(update={"corrections": None})
        next(clean_rows({"train": tables[:1]}, uncorrected, spec, Profile(), unlabelled), None)
        if settings.corrections:
            next(read_corrections(settings, spec, Profile()), None)


def configured_pipeline(name: str, config: RunConfig, **options: Any) -> tuple[Any, dict[str, Any]]:
    """The ZenML pipeline of this name, configured for the active stack, and the keyword arguments to call it with.

    `options` go to ZenML's `with_options`. Call this inside `connected`, because importing the steps opens the store.
    """
    from zenml import pipeline
    from zenml.client import Client

    from pipelines import GRAPHS
    from steps.runtime.alerts import announce_failure

    stack = Client().active_stack
    check_secrets_reach_their_steps(config, stack)
    configured = pipeline(name=name)(GRAPHS[name]).with_options(
        tags=config.tags or None,
        enable_cache=None if config.enable_cache else False,  # True would also cache the steps that must run
        execution_mode=execution_mode(stack.orchestrator),
        on_failure=announce_failure,
        **zenml_options(config, stack),
        **options,
    )
    return configured, {"parameters": config.parameters}


def execution_mode(orchestrator: Any) -> Any:
    """The ZenML execution mode to use: FAIL_FAST if the orchestrator supports it, else its first supported mode.

    Only FAIL_FAST raises a failed step's own exception, but most managed orchestrators refuse that mode.
    """
    from zenml.enums import ExecutionMode

    supported = orchestrator.supported_execution_modes
    return ExecutionMode.FAIL_FAST if ExecutionMode.FAIL_FAST in supported else supported[0]


def result_of(run: Any) -> RunResult:
    """The result of a ZenML run, with the status of each step in the order that the steps were created.

    A run that was only submitted, to an orchestrator that does not wait, has no scores yet, just its id.
    """
    steps = run.steps
    outputs = [step.outputs["run_result"][0] for step in steps.values() if "run_result" in step.outputs]
    result: RunResult = outputs[0].load() if outputs else RunResult(run_id=str(run.id))
    order = sorted(steps, key=lambda name: steps[name].created)
    return result.model_copy(update={"steps": {name: steps[name].status.value for name in order}})
