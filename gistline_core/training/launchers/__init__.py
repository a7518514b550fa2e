"""Launchers, which run a training in this process, in several processes, or on several hosts."""

from gistline_core.training.infrastructure import Cluster
from gistline_core.training.job import Job
from gistline_core.training.launchers import in_process, multi_host, torchrun


def launch(job: Job, cluster: Cluster | None) -> None:
    """Runs the job with the launcher that suits it. Returns once `job.finished` exists, or raises the failure."""
    if job.settings.nodes > 1:
        multi_host.launch(job, cluster)
    elif job.processes > 1:
        torchrun.launch(job)
    else:
        in_process.launch(job)
