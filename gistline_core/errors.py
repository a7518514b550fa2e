"""The failures that gistline can explain. Each message names the cause and the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gistline_core.inference.errors import GistlineError as GistlineError
from gistline_core.inference.errors import InputError as InputError
from gistline_core.inference.errors import excerpt as excerpt

# Each library has its own words for a full disk or a limit on the size of files.
_FAILED_WRITE = re.compile(
    "No space left|quota exceeded|File too large|file write failed|unexpected pos|disk is full|disk I/O error",
    re.IGNORECASE,
)


class TrainingError(GistlineError):
    """Training cannot go on: the loss is not finite, or a worker died."""


class OutOfMemory(TrainingError):
    """A micro-batch did not fit in memory."""


class Pruned(TrainingError):
    """A trial was stopped for lagging behind the others. The message is its validation curve, as JSON."""


class Stopped(GistlineError):
    """Training has ended early on SIGTERM."""


def error_of_kind(kind: str, message: str) -> GistlineError:
    """Rebuilds the exception of a training that failed in another process, from its class's name and its message.

    An unknown name gives a `TrainingError`.
    """
    for error_class in (GistlineError, InputError, OutOfMemory, Pruned, Stopped):
        if error_class.__name__ == kind:
            return error_class(message)
    return TrainingError(message)


@contextmanager
def explaining_failed_writes() -> Iterator[None]:
    """Turns any library's error about a full disk or a file size limit into a `GistlineError` that names the fix."""
    try:
        yield
    except GistlineError:
        raise
    except Exception as error:
        cause = _FAILED_WRITE.search(str(error))
        if not cause:
            raise
        quoted_paths = re.findall(r" ('/[^']+')", str(error))
        where = f": {quoted_paths[-1]}" if quoted_paths else ""
        raise GistlineError(
            f"A file could not be written ({cause[0]}){where}\n"
            "The disk is full, or the size of files is limited (ulimit -f). Free some space (`models prune` can), "
            "and the same command goes on from what was saved."
        ) from error


def plural(count: int, noun: str) -> str:
    """The count with its noun, such as `1 row` or `2,000 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
