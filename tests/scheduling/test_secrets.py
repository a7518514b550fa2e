"""Where an address's secret is kept for a run in another process."""

import subprocess
from uuid import UUID

import pytest
from private_files import LOGIN, QUERY, files_with, password_server

from gistline.launch.request import Request
from gistline.launch.stack import connected
from gistline.scheduling import cron_script
from gistline.scheduling.stored_request import scheduled_pipeline, snapshot_to_run
from gistline_core.config import read_settings
from gistline_core.home import zenml_folder


@pytest.mark.slow
def test_a_firing_reads_the_address_and_only_its_script_holds_the_secret(cli, table, schedule, champion, orders):
    with password_server(orders) as host:
        job = ("--pipeline", "predict", "--model", "orders", "--output", "out.jsonl", "--schedule", "@daily", "--json")
        created = cli(*job, "--data", f"http://{LOGIN}@{host}/test.jsonl?{QUERY}").json
        subprocess.run(table.read_text().split(" ", 5)[5], shell=True, env={}, check=True)
    script = cron_script.script(UUID(created["id"]))
    assert files_with("MADEUP", zenml_folder()) == [script]
    assert script.stat().st_mode & 0o077 == 0


def test_a_schedule_that_was_stored_with_a_whole_address_moves_the_secret_to_its_script(schedule, name):
    address = "http://127.0.0.1:1/rows.csv?sig=stored-earlier"
    with connected() as client:
        from zenml.config.schedule import Schedule

        settings = read_settings(flags={"data.path": address, "name": name})
        request = Request.model_construct(pipeline="summarize", settings=settings)
        timing = Schedule(name=f"gistline-{name}", cron_expression="0 3 * * *")
        pipeline, arguments = scheduled_pipeline(request, request.resolve(), schedule=timing)
        pipeline(**arguments)

        stored = client.get_schedule(timing.name)
        assert "stored-earlier" not in snapshot_to_run(client, stored).get_metadata().model_dump_json()
    script = cron_script.script(stored.id)
    assert script.read_text().count("=sig=stored-earlier\n") == 1
    assert script.stat().st_mode & 0o077 == 0
