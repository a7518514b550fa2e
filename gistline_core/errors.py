"""The failures that gistline can explain. Each message names the cause and the fix."""


class GistlineError(Exception):
    """A failure that needs no traceback to be understood."""

    exit_code = 1


class InputError(GistlineError):
    """The user's data, settings or model name is wrong."""

    exit_code = 2


class TrainingError(GistlineError):
    """Training cannot go on: the loss is not finite, the disk is full, or a worker died."""


class OutOfMemory(TrainingError):
    """A micro-batch did not fit."""
