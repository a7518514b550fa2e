"""The failures that gistline can explain. Each message names the cause and the fix.

Any error's message may quote the data. What may be sent or stored in its place is the error's `Outline`.
"""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from gistline_core.inference.errors import GistlineError as GistlineError
from gistline_core.inference.errors import InputError as InputError
from gistline_core.inference.errors import excerpt as excerpt
from gistline_core.inference.preprocessing import OFF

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


class Withheld(InputError):
    """The stand-in for an error whose message must not be stored."""

    original: Exception | None = None
    """That error, in the process where it was raised."""


@dataclass(frozen=True)
class Outline:
    """What can be said of an error without quoting the data."""

    cause: str
    file: str | None = None
    line: int | None = None


_CAUSES: dict[type[BaseException], str] = {
    KeyboardInterrupt: "It was interrupted.",
    Stopped: "Training was stopped by SIGTERM.",
    OutOfMemory: "It ran out of memory.",
    TrainingError: "Training could not go on.",
    InputError: "The data, the settings or the model's name was refused.",
}
"""The cause that is given for an error without an outline of its own, by the first class that fits."""

Error = TypeVar("Error", bound=BaseException)


def with_outline(error: Error, cause: str, file: str | None = None, line: int | None = None) -> Error:
    """The error, now with an outline. `cause` must hold nothing from the data, nor any library's message."""
    vars(error)["outline"] = Outline(cause, file, line)
    return error


def outline_of(error: BaseException) -> Outline:
    """The outline that the error was given, or else one that tells only its kind. Its message is never used."""
    if isinstance(outline := vars(error).get("outline"), Outline):
        return outline
    causes = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
    return Outline(next(causes, f"{type(error).__name__} was raised."))


def line_error(file: str, line: int | None, message: str, cause: str = "The data cannot be read.") -> InputError:
    """An error that begins with a data file's name, and with the line unless that is None.

    `message` may quote the data, and `cause`, which goes into the outline, must not.
    """
    return with_outline(InputError(f"{_place(file, line)}: {message}"), cause, file, line)


def _place(file: str, line: int | None) -> str:
    return f"{file}, line {line}" if line else file


@contextmanager
def withholding_messages(preprocess: str | None) -> Iterator[None]:
    """With a `data.preprocess` function, turns any error into a `Withheld` one, which states only its outline.

    This is for a step that reads the data: ZenML stores its error, which may quote text that is not yet masked.
    """
    try:
        with explaining_failed_writes():
            yield
    except Exception as error:
        if not preprocess or preprocess == OFF:
            raise
        outline = outline_of(error)
        message = f"{_place(outline.file, outline.line)}: {outline.cause}" if outline.file else outline.cause
        if not isinstance(error, GistlineError):
            frame = traceback.extract_tb(error.__traceback__)[-1]
            message += f" It came from {_place(frame.filename, frame.lineno)}."
        withheld = Withheld(
            f"{message}\nThe whole message is not stored, because it may quote text that data.preprocess has not "
            "changed. To see it, give the same settings to a run in a terminal, or to `gistline data PATH`."
        )
        withheld.original = error
        raise with_outline(withheld, outline.cause, outline.file, outline.line) from None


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
        explained = GistlineError(
            f"A file could not be written ({cause[0]}){where}\n"
            "The disk is full, or the size of files is limited (ulimit -f). Free some space (`models prune` can), "
            "and the same command goes on from what was saved."
        )
        raise with_outline(explained, "The disk is full, or the size of files is limited.") from error


def plural(count: int, noun: str) -> str:
    """The count with its noun, such as `1 row` or `2,000 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
