"""A killed run would stay `running` for ever. Each run holds a lock while it lives, so the next can tell."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from zenml.client import Client
from zenml.orchestrators.publish_utils import publish_failed_pipeline_run, publish_failed_step_run

from gistline_core.home import home, host_lock
from gistline_core.messages import log


@contextmanager
def marked_alive(run_name: str) -> Iterator[None]:
    """For a run that executes in this process."""
    with host_lock("liveness"):
        fail_killed_runs()
        alive = _lock(run_name).acquire()
        (home("running") / f"{run_name}.run").touch()
    try:
        with alive:
            yield
    finally:
        with host_lock("liveness"):
            _settle(run_name)


def fail_killed_runs() -> None:
    for marker in home("running").glob("*.run"):
        with suppress(Timeout), _lock(marker.stem).acquire(blocking=False):
            if _settle(marker.stem):
                log.info(f"The run {marker.stem} was killed. It is now marked as failed.")


def _lock(run_name: str) -> FileLock:
    return FileLock(home("running") / f"{run_name}.lock")


def _settle(run_name: str) -> bool:
    """Whether the run had been left unfinished."""
    unfinished = False
    for run in Client().list_pipeline_runs(name=run_name).items:
        if unfinished := not run.status.is_finished:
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
