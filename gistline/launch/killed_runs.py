"""Tells the runs that are under way from those that were killed, and marks the killed ones as failed.

ZenML would show a killed run as `running` for ever. So each run leaves a marker file and holds a lock while it lives:
a marker whose lock is free belongs to a killed run.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from zenml.client import Client
from zenml.orchestrators.publish_utils import publish_failed_pipeline_run, publish_failed_step_run

from gistline_core.errors import InputError
from gistline_core.home import home, host_lock
from gistline_core.messages import log
from steps.runtime.stored_artifacts import unfinished_runs


@contextmanager
def marked_alive(run_name: str) -> Iterator[None]:
    """Marks a run that executes in this process as alive, for the duration of the block.

    Earlier killed runs are marked as failed first. So is this run, if the block leaves it unfinished.
    """
    with host_lock("liveness"):
        fail_killed_runs()
        alive = _lock(run_name).acquire()
        (home("running") / f"{run_name}.run").touch()
    try:
        with alive:
            yield
    finally:
        with host_lock("liveness"):
            _close_run(run_name)


@contextmanager
def idle_store(client: Client) -> Iterator[None]:
    """Keeps this machine's runs from starting during the block. Raises InputError if a run is under way.

    A run may take any artifact from the cache and any version from the registry, so both are deleted only in here.
    """
    with host_lock("liveness"):
        fail_killed_runs()
        if here := sorted(marker.stem for marker in home("running").glob("*.run")):
            raise InputError(f"Nothing was deleted, because {here[0]} is under way.\nTry again when it has ended.")
        if elsewhere := unfinished_runs(client):
            raise InputError(
                f"Nothing was deleted, because ZenML shows {', '.join(elsewhere)} as under way.\n"
                "Try again when it has ended. If it was killed, remove it with `zenml pipeline runs delete NAME`."
            )
        yield


def fail_killed_runs() -> None:
    """Marks as failed each unfinished run of this machine whose process is gone."""
    for marker in home("running").glob("*.run"):
        with suppress(Timeout), _lock(marker.stem).acquire(blocking=False):
            if _close_run(marker.stem):
                log.info(f"The run {marker.stem} was killed. It is now marked as failed.")


def _lock(run_name: str) -> FileLock:
    """The file lock that a run holds while its process lives."""
    return FileLock(home("running") / f"{run_name}.lock")


def _close_run(run_name: str) -> bool:
    """Marks a run as failed if it is unfinished, and returns whether it was.

    In either case the run's scratch folders, marker and lock file are deleted.
    """
    unfinished = False
    for run in Client().list_pipeline_runs(name=run_name).items:
        unfinished = not run.status.is_finished
        if unfinished:
            for step in run.steps.values():
                if not step.status.is_finished:
                    publish_failed_step_run(step.id)
            if not Client().get_pipeline_run(run.id).status.is_finished:
                publish_failed_pipeline_run(run.id)
        for folder in home("scratch").glob(f"{run.id}-*"):
            shutil.rmtree(folder, ignore_errors=True)

    for suffix in ("run", "lock"):
        (home("running") / f"{run_name}.{suffix}").unlink(missing_ok=True)
    return unfinished
