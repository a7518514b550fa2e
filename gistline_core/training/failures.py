"""Recognises running out of memory or disk, which each library reports in its own way."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gistline_core.errors import OutOfMemory, TrainingError
from gistline_core.training.job import Job

_NO_MEMORY = re.compile("out of memory|can't allocate memory|bad_alloc|CUBLAS_STATUS_ALLOC_FAILED")
_NO_DISK = re.compile("No space left|quota exceeded|file write failed|unexpected pos", re.IGNORECASE)


@contextmanager
def explained(job: Job) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise OutOfMemory("Out of memory.") from error
        if _NO_DISK.search(str(error)):
            raise TrainingError(
                f"The disk that holds {job.checkpoint_root} is full.\n"
                "Free some space (`models prune` can), and the same command goes on from the last checkpoint."
            ) from error
        raise
