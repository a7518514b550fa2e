"""Trains in this process."""

from gistline_core.errors import OutOfMemory, explaining_failed_writes
from gistline_core.inference.device import is_out_of_memory
from gistline_core.training.allocator import reusing_memory
from gistline_core.training.job import Job


@explaining_failed_writes()
def launch(job: Job) -> None:
    """Runs the job in this process, with the job's number of threads. Raises `OutOfMemory` if memory runs out."""
    import torch

    from gistline_core.training.fit import fit

    previous_threads = torch.get_num_threads()
    torch.set_num_threads(job.device.threads or previous_threads)
    try:
        with reusing_memory():
            fit(job)
    except Exception as error:
        if is_out_of_memory(error):
            raise OutOfMemory("Out of memory.") from error
        raise
    finally:
        torch.set_num_threads(previous_threads)
