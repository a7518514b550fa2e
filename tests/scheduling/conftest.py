import os

import pytest
from stored_example import CRONTAB


@pytest.fixture
def table(tmp_path_factory, monkeypatch):
    """The file behind a stand-in `crontab`, which is first on PATH."""
    folder = tmp_path_factory.mktemp("cron")
    (folder / "crontab").write_text(CRONTAB)
    (folder / "crontab").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder / "table"


@pytest.fixture
def schedule(cli, table, tiny_model, orders, name):
    """Schedules this test's name. What is left at the end is deleted."""

    def create(*more, cron="0 3 * * *", data=orders):
        job = ["--pipeline", "summarize", "--model", tiny_model(), "--data", data, "--name", name]
        return cli(*job, *(["--schedule", cron] if cron else []), "--json", *more)

    yield create
    for left in cli("schedules", "list", "--json").json:
        cli("schedules", "delete", left["id"])
