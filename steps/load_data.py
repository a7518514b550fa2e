from typing import Annotated

from zenml import step

from gistline_core.config.data import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Rows, Splits
from gistline_core.files import share_storage
from gistline_core.home import home
from gistline_core.tasks import TASKS
from materializers.data import RowsMaterializer, SplitsMaterializer
from materializers.records import RecordMaterializer
from steps.runtime.context import scratch, show_profile
from steps.runtime.resources import check_every_step


@step(
    enable_cache=False,  # ZenML's key cannot see the files; later steps are keyed on the rows' content
    output_materializers={
        "data_splits": SplitsMaterializer,
        "test_rows": RowsMaterializer,
        "data_profile": RecordMaterializer,
    },
)
def load_data(
    task: str, settings: DataSettings
) -> tuple[Annotated[Splits, "data_splits"], Annotated[Rows, "test_rows"], Annotated[Profile, "data_profile"]]:
    """Reads and splits the data. The test rows also stand alone, so baselines outlast new training rows."""
    check_every_step()
    splits, profile = load_splits(settings, TASKS[task].shape, scratch())
    share_storage(splits.path, home("rows"))
    show_profile(profile)
    return splits, splits["test"], profile
