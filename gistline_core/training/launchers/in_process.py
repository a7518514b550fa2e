"""Trains in this process."""

import re

from gistline_core.errors import OutOfMemory, TrainingError
from gistline_core.training.job import Job
from gistline_core.training.malloc_tuning import reusing_memory

# Each library reports these in its own way.
_NO_MEMORY = re.compile("out of memory|can't allocate memory|bad_alloc|CUBLAS_STATUS_ALLOC_FAILED")
_NO_DISK = re.compile("No space left|quota exceeded|file write failed|unexpected pos", re.IGNORECASE)


def launch(job: Job) -> None:
    import torch

    from gistline_core.training.fit import fit

    threads = torch.get_num_threads()
    torch.set_num_threads(job.device.threads or threads)
    try:
        with reusing_memory():
            fit(job)
    except Exception as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise OutOfMemory("Out of memory.") from error
        if _NO_DISK.search(str(error)):
            raise TrainingError(
                f"The disk that holds {job.checkpoint_root} is full.\n"
                "Free some space (`models prune` can), and the same command goes on from the last checkpoint."
            ) from error
        raise
    finally:
        torch.set_num_threads(threads)
