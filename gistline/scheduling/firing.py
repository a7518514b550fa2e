"""One firing of a schedule: `python -m gistline.scheduling.firing NAME FORMAT ID`, started by cron.

Users' scripts hold this command, so it must not change.
"""

import gc
import os
import signal
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

from filelock import Timeout

from gistline.launch.stack import connected
from gistline.scheduling import cron_script, crontab
from gistline.scheduling.firing_status import KILLED, Firing, firing_lock
from gistline_core import migrations
from gistline_core.errors import GistlineError, explaining_failed_writes
from gistline_core.messages import show_error, show_messages

_LOGS_KEPT = 30
_MOST_ERROR_CHARACTERS = 1000


def main(name: str, line_format: str, schedule_id: str) -> int:
    """Fires a schedule, and returns the exit code: 1 if the run failed, else 0.

    The firing is skipped if the previous one is still at work. `line_format` is the cron line's mark: `gistline-v1`.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    start_log = cron_script.folder(UUID(schedule_id)) / cron_script.START_LOG
    start_log.write_text("")  # an empty one shows that the start succeeded

    try:
        lock = firing_lock(name).acquire(timeout=2)  # `schedules list` holds it for a moment
    except Timeout:
        return 0  # the previous firing is still at work
    with lock:
        return _run_and_record(name, line_format, UUID(schedule_id))


def _run_and_record(name: str, line_format: str, schedule_id: UUID) -> int:
    """Runs one firing, saves its status, and returns the exit code. A failure is also sent as an alert."""
    previous = Firing.read(schedule_id)
    now = datetime.now(UTC)
    firing = Firing(status="running", started=now, log=str(_redirect_to_new_log(schedule_id, now)))
    firing.save(schedule_id)
    show_messages(verbose=False)

    try:
        migrations.CRON_LINE.check(int(line_format.removeprefix(crontab.MARK)), "This schedule")
        _run(schedule_id, firing, previous_was_killed=previous is not None and previous.status == "running")
        firing.status = "completed"
    except (Exception, KeyboardInterrupt) as error:
        firing.status = "failed"
        firing.error = str(error).strip()[:_MOST_ERROR_CHARACTERS] or type(error).__name__
        if not isinstance(error, GistlineError | KeyboardInterrupt):
            traceback.print_exc()
        show_error(firing.error)
        from steps.runtime.alerts import announce_once

        announce_once(f"gistline: the schedule {name} failed", error)
    finally:
        firing.save(schedule_id)
    return 1 if firing.status == "failed" else 0


@explaining_failed_writes()
def _run(schedule_id: UUID, firing: Firing, previous_was_killed: bool) -> None:
    """Runs the schedule's pipeline, saves the run's id in `firing`, and prints the result as JSON.

    If the schedule has been deleted, its cron line and script are removed instead.
    """
    with connected() as client:
        from zenml.execution.pipeline.utils import submit_pipeline
        from zenml.pipelines.run_utils import create_placeholder_run

        from gistline.launch.killed_runs import marked_alive
        from gistline.launch.run import result_of
        from gistline.scheduling.credentials import trim_script
        from gistline.scheduling.stored_request import snapshot_to_run
        from steps.runtime.alerts import announce

        found = client.list_schedules(id=schedule_id).items
        if not found or found[0].is_archived:  # deleted from another machine, which could not reach this crontab
            crontab.remove(schedule_id)
            cron_script.remove(schedule_id)
            return

        schedule = found[0]
        if previous_was_killed:
            announce(f"gistline: the previous run of {schedule.name} failed", KILLED)

        snapshot = snapshot_to_run(client, schedule)
        trim_script(snapshot, client.active_stack)
        # Without a schedule, the orchestrator runs it at once. The stored snapshot still links the run to its schedule.
        snapshot.get_resources().schedule = None
        run = create_placeholder_run(snapshot)
        firing.run_id = str(run.id)
        firing.save(schedule_id)

        with marked_alive(run.name):
            submit_pipeline(snapshot, client.active_stack, run)
        print(result_of(client.get_pipeline_run(run.id)).model_dump_json(indent=2), flush=True)


def _redirect_to_new_log(schedule_id: UUID, now: datetime) -> Path:
    """Sends standard output and error, child processes' too, to a new log file, and returns its path.

    All but the newest `_LOGS_KEPT` logs are deleted.
    """
    path = cron_script.folder(schedule_id) / f"firing-{now:%Y%m%d-%H%M%S}.log"
    with path.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)

    for old in sorted(path.parent.glob("firing-*.log"))[:-_LOGS_KEPT]:
        old.unlink()
    return path


if __name__ == "__main__":
    gc.set_threshold(50_000)  # as on the command line: scanning the libraries' objects takes seconds
    code = main(*sys.argv[1:])
    gc.freeze()
    sys.exit(code)
