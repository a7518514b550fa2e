"""Refuses a typed secret that a step in another process could get only by having it stored with the run."""

from typing import Any

from gistline.launch.step_placement import component_for
from gistline_core.addresses import TYPED_PREFIX, VARIABLE_PREFIX, variables_in
from gistline_core.config import RunConfig
from gistline_core.config.section import flatten
from gistline_core.errors import InputError

_OPENED_BY = {
    "data": ("load_data", "predict_file"),
    "output": ("load_data", "predict_file"),
    "teacher": ("label_rows",),
    "train": ("train_model",),
}
"""For each group of settings, the steps that open its addresses."""


def check_secrets_reach_their_steps(config: RunConfig, stack: Any) -> None:
    """Raises InputError if a step outside this process opens an address whose password or query the user typed.

    The judge's address may have neither, wherever its steps run.
    """
    from steps.runtime.resources import runs_in_this_process

    config.parameters.score.check_judge_address()
    for key, value in flatten(config.parameters.model_dump()):
        if not any(name.startswith(TYPED_PREFIX) for name in variables_in(value)):
            continue
        steps = _OPENED_BY.get(key.partition(".")[0], ())
        elsewhere = [step for step in steps if not runs_in_this_process(component_for(step, config, stack))]
        if elsewhere:
            flags = " ".join(f"--set 'steps.{step}.secrets=[address]'" for step in elsewhere)
            raise InputError(
                f"{key} has a password or a query, which would be stored with the run to reach its steps.\n"
                f"Write ${VARIABLE_PREFIX}NAME in its place, in single quotes, and keep it in a ZenML secret:\n"
                f"  zenml secret create address --{VARIABLE_PREFIX}NAME=VALUE\n"
                f"Then add {flags}."
            )
