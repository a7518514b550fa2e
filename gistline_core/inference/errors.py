"""The two kinds of failure that gistline can explain.

They are defined here because a registered model raises them too.
"""

_LONGEST_LINE = 500
_KEPT_START, _KEPT_END = 200, 120  # the characters that remain of a longer line


class GistlineError(Exception):
    """A failure that needs no traceback to be understood."""

    exit_code = 1

    def __init__(self, message: str = "") -> None:
        """Shortens the message's long lines, since it may quote the user's text and goes to logs and notices."""
        super().__init__("\n".join(_shortened(line) for line in message.split("\n")))


class InputError(GistlineError):
    """The user's data, settings or model name is wrong."""

    exit_code = 2


def excerpt(value: object, width: int = 60) -> str:
    """A value's `repr` for quoting in a message, cut to `width` characters and an ellipsis if it is longer."""
    text = repr(value)
    return text if len(text) <= width else f"{text[:width]}…"


def _shortened(line: str) -> str:
    """The line, with an ellipsis in place of its middle if it is too long."""
    if len(line) <= _LONGEST_LINE:
        return line
    return f"{line[:_KEPT_START]} … {line[-_KEPT_END:]}"
