"""The private parts of ZenML that gistline relies on."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from zenml import get_step_context
from zenml.client import Client
from zenml.config.global_config import GlobalConfiguration
from zenml.login.credentials_store import CredentialsStore
from zenml.models import CodeReferenceRequest, PipelineSnapshotBase, PipelineSnapshotRequest, PipelineSnapshotResponse
from zenml.pipelines.pipeline_definition import Pipeline


def at_step_end(action: Callable[[], None]) -> None:
    """Arranges for `action` to run when the step ends, after its outputs are stored, and also if it fails.

    ZenML's success hook runs before the outputs are stored, which is too early to delete anything.
    """
    get_step_context()._cleanup_registry.register_callback(action)


def store_is_open() -> bool:
    """Whether ZenML has opened a store in this process."""
    configuration = GlobalConfiguration.get_instance()
    return configuration is not None and configuration.is_initialized


def close_store() -> None:
    """Makes ZenML forget its store, its settings and its logins, so that its next use reads them afresh."""
    Client._reset_instance()
    GlobalConfiguration._reset_instance()
    CredentialsStore._clear()


def compile_for_schedule(pipeline: Pipeline, arguments: dict[str, Any], schedule_id: UUID) -> PipelineSnapshotResponse:
    """Compiles the pipeline into a new, stored snapshot that belongs to an existing schedule.

    The snapshot's run is then listed under that schedule. ZenML links a snapshot only to a schedule that it creates
    along with the snapshot. So a snapshot is first made without a schedule, and then stored again with the link.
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
