"""The two kinds of failure that gistline can explain. They are defined here because a registered model raises them too."""

_LONGEST_LINE = 500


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


def excerpt(value: object, width: int = 60) -> str:
    """As much of a value as a message may quote."""
    text = repr(value)
    return text if len(text) <= width else f"{text[:width]}…"
