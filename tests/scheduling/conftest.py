import os

import pytest

STAND_IN = """#!/bin/sh
table="$(dirname "$0")/table"
if [ "$1" != -l ]; then cat >"$table"; elif [ -e "$table" ]; then cat "$table"; else
    echo "no crontab for you" >&2; exit 1
fi
"""


@pytest.fixture
def table(tmp_path_factory, monkeypatch):
    """The file behind a stand-in `crontab`, which is first on PATH."""
    folder = tmp_path_factory.mktemp("cron")
    (folder / "crontab").write_text(STAND_IN)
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
