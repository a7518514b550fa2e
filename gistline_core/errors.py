"""The failures that gistline can explain. Each message names the cause and the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gistline_core.inference.errors import GistlineError as GistlineError
from gistline_core.inference.errors import InputError as InputError
from gistline_core.inference.errors import excerpt as excerpt

# Each library reports these in its own way.
_FAILED_WRITE = re.compile(
    "No space left|quota exceeded|File too large|file write failed|unexpected pos|disk is full|disk I/O error",
    re.IGNORECASE,
)


class TrainingError(GistlineError):
    """Training cannot go on: the loss is not finite, or a worker died."""


class OutOfMemory(TrainingError):
    """A micro-batch did not fit."""


class Pruned(TrainingError):
    """A trial was stopped for lagging behind the others. The message is its validation curve, as JSON."""


class Stopped(GistlineError):
    """Training has ended early on SIGTERM."""


def error_of_kind(kind: str, message: str) -> GistlineError:
    """A training's failure in another process, from its class's name."""
    return {one.__name__: one for one in (GistlineError, InputError, OutOfMemory, Pruned, Stopped)}.get(
        kind, TrainingError
    )(message)


@contextmanager
def explaining_failed_writes() -> Iterator[None]:
    try:
        yield
    except GistlineError:
        raise
    except Exception as error:
        if not (cause := _FAILED_WRITE.search(str(error))):
            raise
        where = "".join(re.findall(r" '/[^']+'", str(error))[-1:])
        raise GistlineError(
            f"A file could not be written ({cause[0]}){':' * bool(where)}{where}\n"
            "The disk is full, or the size of files is limited (ulimit -f). Free some space (`models prune` can), "
            "and the same command goes on from what was saved."
        ) from error


def plural(count: int, noun: str) -> str:
    """The count with its noun, such as `1 row` or `2,000 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
