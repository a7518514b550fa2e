"""The private parts of ZenML that gistline relies on."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from zenml import get_step_context
from zenml.client import Client
from zenml.models import CodeReferenceRequest, PipelineSnapshotBase, PipelineSnapshotRequest, PipelineSnapshotResponse
from zenml.pipelines.pipeline_definition import Pipeline


def at_step_end(action: Callable[[], None]) -> None:
    """After the outputs are stored. ZenML's success hook runs before that, which is too early to delete anything."""
    get_step_context()._cleanup_registry.register_callback(action)


def compile_for_schedule(pipeline: Pipeline, arguments: dict[str, Any], schedule_id: UUID) -> PipelineSnapshotResponse:
    """A new, stored snapshot of the pipeline that belongs to an existing schedule, so that its run is listed under it.

    ZenML links a snapshot only to a schedule that it creates with it. So it makes a snapshot without one, which is then
    stored again with the link.
    """
    client = Client()
    pipeline.prepare(**arguments)
    unlinked = pipeline._create_snapshot(**pipeline._run_args)
    code_reference = None
    if code := unlinked.code_reference:
        code_reference = CodeReferenceRequest(
            commit=code.commit, subdirectory=code.subdirectory, code_repository=code.code_repository.id
        )
    linked = PipelineSnapshotRequest(
        **{field: getattr(unlinked, field) for field in PipelineSnapshotBase.model_fields},
        project=unlinked.project_id,
        stack=client.active_stack_model.id,
        pipeline=unlinked.pipeline.id,
        schedule=schedule_id,
        build=unlinked.build.id if unlinked.build else None,
        code_path=unlinked.code_path,
        code_reference=code_reference,
        source_code=unlinked.source_code,
    )
    client.delete_snapshot(unlinked.id)
    return client.zen_store.create_snapshot(linked)
