"""Where a training's processes run."""

from collections.abc import Callable

from gistline_core.training.job import Job
from gistline_core.training.launchers import in_process, torchrun

Launcher = Callable[[Job], None]
"""Returns once `job.finished` is there, or raises what went wrong."""


def launcher_for(job: Job) -> Launcher:
    return torchrun.launch if job.processes > 1 else in_process.launch
