"""Where a training's processes run."""

from gistline_core.training.infrastructure import Cluster
from gistline_core.training.job import Job
from gistline_core.training.launchers import in_process, multi_host, torchrun


def launch(job: Job, cluster: Cluster | None) -> None:
    """Returns once `job.finished` is there, or raises what went wrong."""
    if job.settings.nodes > 1:
        multi_host.launch(job, cluster)
    elif job.processes > 1:
        torchrun.launch(job)
    else:
        in_process.launch(job)
