from typing import Annotated

from zenml import step

from gistline_core.config.data import DataSettings
from gistline_core.data.loading import load_test_rows
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Rows
from gistline_core.files import share_storage
from gistline_core.home import home
from gistline_core.tasks import TASKS
from materializers.data import RowsMaterializer
from materializers.records import RecordMaterializer
from steps.runtime.context import scratch, show_profile
from steps.runtime.resources import check_every_step


@step(
    enable_cache=False,
    output_materializers={"test_rows": RowsMaterializer, "data_profile": RecordMaterializer},
)
def load_test_data(
    task: str, settings: DataSettings
) -> tuple[Annotated[Rows, "test_rows"], Annotated[Profile, "data_profile"]]:
    """Reads the test split, or all rows of a lone file."""
    check_every_step()
    rows, profile = load_test_rows(settings, TASKS[task].shape, scratch())
    share_storage(rows.path.parent, home("rows"))
    show_profile(profile)
    return rows, profile
