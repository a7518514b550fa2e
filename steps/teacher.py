"""The steps in which a teacher writes the summaries that the data lacks. A run has them only if it names a teacher."""

from typing import Annotated

from zenml import get_step_context, step
from zenml.client import Client
from zenml.utils.time_utils import utc_now

from gistline_core.batch.teacher.labelling import Labelling
from gistline_core.batch.teacher.pins import TeacherPin, pin_teacher, with_judge
from gistline_core.batch.teacher.splits import compared_sources, unlabelled_sources, with_labels, write_labels
from gistline_core.batch.teacher.teachers import open_teacher
from gistline_core.batch.teacher.usage import Usage
from gistline_core.config import CostSettings, Parameters
from gistline_core.data.profile import Profile
from gistline_core.data.rows import REFERENCES, Rows, Splits
from gistline_core.files import share_storage
from gistline_core.home import home
from gistline_core.messages import log
from gistline_core.models.pins import pin_model
from materializers import RecordMaterializer, RowsMaterializer, SplitsMaterializer
from steps.inputs import show_profile
from steps.runtime.cache_keys import keyed_on, teaching_code
from steps.runtime.context import open_registry, scratch, show_on_step
from steps.runtime.resources import runs_in_this_process, step_device


@step(enable_cache=False, output_materializers=RecordMaterializer)
def resolve_teacher(parameters: Parameters, splits: Splits, profile: Profile) -> Annotated[TeacherPin, "teacher"]:
    """Pins the teacher, its prompt, and the judge of its answers."""
    registry = open_registry()
    pin_model(parameters.model, registry)  # a mistyped name should not wait for the labels
    teacher = pin_teacher(parameters, registry, profile.prompt)
    return with_judge(teacher, parameters, unlabelled_sources(splits), step_device())


@step(cache_policy=keyed_on(teaching_code), output_materializers=RowsMaterializer)
def label_rows(splits: Splits, teacher: TeacherPin, prices: CostSettings) -> Annotated[Rows, "teacher_labels"]:
    """Returns the teacher's label for each text without targets, and for the test rows that it is compared on.

    Only texts that its cache lacks are sent.
    """
    context, device = get_step_context(), step_device()
    if not runs_in_this_process(Client().active_stack.orchestrator) or context.step_run.config.step_operator:
        log.warning(
            f"The teacher's answers are cached in {home()} on this step's machine. "
            "If that folder is lost, as a pod's is, later runs pay for the answers again."
        )

    writer = open_teacher(teacher, splits[REFERENCES].pairs(), open_registry(), device)
    job = Labelling(unlabelled_sources(splits), writer, teacher, device, compared_sources(splits, teacher))
    job.run()
    usage = Usage.of(job, prices)
    log.info(f"Labelling took {usage}.")
    show_on_step(usage.model_dump())
    job.check_finished()

    if job.has_failures:  # the next run must ask again
        Client().update_step_run(context.step_run.id, cache_expires_at=utc_now())
    return write_labels(job.labels, scratch() / "labels.arrow")


@step(enable_cache=False, output_materializers=(SplitsMaterializer, RowsMaterializer, RecordMaterializer))
def add_labels(
    splits: Splits, profile: Profile, labels: Rows, teacher: TeacherPin
) -> tuple[Annotated[Splits, "labelled_splits"], Annotated[Rows, "test_rows"], Annotated[Profile, "data_profile"]]:
    """Returns what `load_data` does, with the teacher's labels in place and without the rows that got none."""
    labelled, described = with_labels(splits, profile, labels, teacher.name, scratch())
    share_storage(labelled.path, home("rows"))
    show_profile(described, ["Teacher"], described.warnings[len(profile.warnings) :])
    return labelled, labelled.with_columns("test"), described
