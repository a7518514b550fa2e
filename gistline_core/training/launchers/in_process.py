"""Trains in this process."""

import re

from gistline_core.errors import OutOfMemory, explaining_failed_writes
from gistline_core.training.job import Job
from gistline_core.training.malloc_tuning import reusing_memory

# Each library reports this in its own way.
_NO_MEMORY = re.compile("out of memory|can't allocate memory|bad_alloc|CUBLAS_STATUS_ALLOC_FAILED")


@explaining_failed_writes()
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
        raise
    finally:
        torch.set_num_threads(threads)
