"""A user's text-to-text function, such as one that masks names, and the rule that a model is not used without it.

A model records only the function's name. The code always comes from the user's own settings.
"""

from collections.abc import Callable, Sequence

from .errors import InputError
from .user_code import load_function

TextFunction = Callable[[str], str]

OFF = "off"
"""The value that says that texts are to stay as they are, even for a model that was trained with a function."""
VARIABLE = "GISTLINE_PREPROCESS"
"""The environment variable that stands for `data.preprocess` in plain MLflow."""


def preprocessor(reference: str | None) -> TextFunction:
    """The function that a `FILE.py:FUNCTION` reference names. For None and `OFF`, one that changes nothing."""
    if not reference or reference == OFF:
        return lambda text: text
    return returning_text(load_function(reference))


def returning_text(function: TextFunction) -> TextFunction:
    """A wrapper of the function, which raises InputError if the function fails or returns anything but a text.

    The wrapper returns a blank text unchanged. Its errors name only types, since a value could hold the original text.
    """
    name = getattr(function, "__name__", "The function")

    def call(text: str) -> str:
        try:
            result = function(text) if text.strip() else text
        except Exception as error:
            raise InputError(
                f"{name} failed on a text: {type(error).__name__}.\n"
                "Its message is left out, since it may quote the text. Call the function yourself to see it."
            ) from None
        if not isinstance(result, str):
            raise InputError(f"{name} must return a text, and returned a value of type {type(result).__name__}.")
        return result

    return call


def joint_name(reference: str | None, later: Sequence[str] = ()) -> str | None:
    """The name that a model records for the referenced function and the `later` ones, such as `clean_and_mask`.

    None if there is no function.
    """
    return "_and_".join(_names(reference, later)) or None


def require_function(
    model: str, trained_with: str | None, reference: str | None, later: Sequence[str] = (), key: str = "data.preprocess"
) -> None:
    """Raises InputError unless the texts go through the function that a model was trained with, or that is turned off.

    `reference` is the value of the user's setting `key`. `later` names the functions that the texts go through next.
    """
    given = joint_name(reference, later)
    if not trained_with or reference == OFF or trained_with in (given, *_names(reference, later)):
        return

    instead = f"these go through {given}" if given else "these would not go through that function"
    lines = [
        f"{model} was trained on texts that went through {trained_with}, and {instead}.",
        f"Set {key}=FILE.py:{trained_with}. To use the texts as they are, set {key}={OFF}.",
    ]
    if given:
        lines.append(f"If another function has replaced {trained_with}, give it that name in its file.")
    raise InputError("\n".join(lines))


def _names(reference: str | None, later: Sequence[str]) -> list[str]:
    """The distinct names of the referenced function and the `later` ones, in order."""
    first = [reference.rpartition(":")[2]] if reference and reference != OFF else []
    return list(dict.fromkeys([*first, *later]))
