"""The failures that gistline can explain. Each message names the cause and the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_LINE = 500
# Each library reports these in its own way.
_FAILED_WRITE = re.compile(
    "No space left|quota exceeded|File too large|file write failed|unexpected pos|disk is full|disk I/O error",
    re.IGNORECASE,
)


class GistlineError(Exception):
    """A failure that needs no traceback to be understood."""

    exit_code = 1

    def __init__(self, message: str = "") -> None:
        """A message may quote the user's text, and goes to logs and notices, so no line of it is long."""
        lines = (
            line if len(line) <= _LONGEST_LINE else f"{line[:200]} … {line[-120:]}" for line in message.split("\n")
        )
        super().__init__("\n".join(lines))


class InputError(GistlineError):
    """The user's data, settings or model name is wrong."""

    exit_code = 2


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


def excerpt(value: object, width: int = 60) -> str:
    """As much of a value as a message may quote."""
    text = repr(value)
    return text if len(text) <= width else f"{text[:width]}…"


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
