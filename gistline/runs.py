"""Hands a request to ZenML, and reads the result back."""

import secrets
from contextlib import nullcontext
from datetime import datetime
from typing import Any

from gistline.request import Request
from gistline.stack import check_not_shadowed, connected
from gistline_core.data.discovery import find_tables
from gistline_core.report.result import RunResult
from gistline_core.tasks import TASKS

_SAME_STEP_AS = {"evaluate_base": "evaluate_model", "evaluate_champion": "evaluate_model"}


def launch(request: Request) -> RunResult:
    parameters = request.config.parameters
    check_not_shadowed()
    if request.pipeline in TASKS:  # a mistyped path should not wait for ZenML to start
        find_tables(parameters.data, TASKS[parameters.task].shape, warnings=[])
    with connected(request.stack) as client:
        from gistline.liveness import watched

        name = parameters.name or request.pipeline
        run_name = f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        pipeline, arguments = configured_pipeline(request, run_name=run_name)
        with watched(run_name) if client.active_stack.orchestrator.config.is_local else nullcontext():
            run = pipeline(**arguments)
        return result_of(run)


def configured_pipeline(request: Request, **options: Any) -> tuple[Any, dict[str, Any]]:
    """The pipeline and its arguments. Call it when connected: importing the steps opens the store."""
    from zenml import pipeline
    from zenml.enums import ExecutionMode

    from pipelines import GRAPHS
    from steps.runtime.alerts import announce_failure

    config = request.config
    given = config.model_dump(include={"steps", "settings"}, exclude_defaults=True)
    steps = given.get("steps", {})
    steps |= {step: steps[same] for step, same in _SAME_STEP_AS.items() if same in steps}
    configured = pipeline(name=request.pipeline)(GRAPHS[request.pipeline]).with_options(
        steps=steps,
        settings=given.get("settings"),
        tags=config.tags or None,
        enable_cache=None if config.enable_cache else False,  # True would also cache the steps that must run
        execution_mode=ExecutionMode.FAIL_FAST,  # the one mode that raises the cause itself
        on_failure=announce_failure,
        **options,
    )
    decoding = {} if request.pipeline in TASKS else {"decoding": request.decoding}
    return configured, {"parameters": config.parameters, **decoding}


def result_of(run: Any) -> RunResult:
    """A run that was only submitted, to an orchestrator that does not wait, has just its id."""
    steps = run.steps
    outputs = [step.outputs["run_result"][0] for step in steps.values() if "run_result" in step.outputs]
    result: RunResult = outputs[0].load() if outputs else RunResult(run_id=str(run.id))
    order = sorted(steps, key=lambda name: steps[name].created)
    return result.model_copy(update={"steps": {name: steps[name].status.value for name in order}})
