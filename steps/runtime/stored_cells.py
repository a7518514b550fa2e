"""Deletes the cells that a prediction in shards has stored. They are the input as it was read, so nothing is masked."""

from typing import Any

from zenml import get_step_context
from zenml.client import Client
from zenml.enums import ExecutionStatus
from zenml.utils.pagination_utils import depaginate

from steps.runtime.stored_artifacts import discard, has_files


def discard_own_cells() -> None:
    """Deletes the cells of the run that the running step belongs to."""
    client = Client()
    _discard_cells(client, client.get_pipeline_run(get_step_context().pipeline_run.id))


def discard_cells_of_killed_runs() -> None:
    """Deletes the cells of this pipeline's failed and stopped runs on this stack. A killed run could not do so itself.

    No later run needs them, since `split_input` is never cached.
    """
    client = Client()
    pipeline = get_step_context().pipeline
    for status in (ExecutionStatus.FAILED, ExecutionStatus.STOPPED):
        runs: list[Any] = depaginate(
            client.list_pipeline_runs, pipeline_id=pipeline.id, stack_id=client.active_stack_model.id, status=status
        )
        for run in runs:
            _discard_cells(client, run)


def _discard_cells(client: Client, run: Any) -> None:
    """Deletes the cells that `split_input` stored in a run, if it got that far and they are still there."""
    if step := run.steps.get("split_input"):
        for cells in step.outputs.get("cells", []):
            if has_files(client, cells):
                discard(client, cells)
