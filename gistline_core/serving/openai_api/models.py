"""The names under which OpenAI's clients find the served model."""

import re
from typing import Literal

from gistline_core.config.settings import NAME_PATTERN
from gistline_core.errors import excerpt
from gistline_core.serving.refusals import Refusal
from gistline_core.serving.replies import JsonReply

# Some hosted LLMs have an @ in their names too, but before a date or a number such as 001.
_VERSION = re.compile(rf"{NAME_PATTERN}@[1-9]\d{{0,5}}")


class ModelEntry(JsonReply):
    """OpenAI's description of a model."""

    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "gistline"


class ModelList(JsonReply):
    """OpenAI's list of models."""

    object: Literal["list"] = "list"
    data: list[ModelEntry]


def model_list(served: str) -> ModelList:
    """The served model's names. A client picks the first, which has no version and so outlasts a promotion."""
    return ModelList(data=[ModelEntry(id=name) for name in dict.fromkeys([_without_version(served), served])])


def is_name_of(asked: str, served: str) -> bool:
    """Whether `asked` is the served model's name, with or without the version."""
    return asked in (served, _without_version(served))


def model_named(asked: str, served: str) -> ModelEntry:
    """The served model, if `asked` is its name with or without the version. Raises a 404 Refusal for any other."""
    if not is_name_of(asked, served):
        raise _not_served(asked, served)
    return ModelEntry(id=served)


def check_not_another_version(asked: str, served: str) -> None:
    """Raises a 404 Refusal if a request names a version that is not served. The name of the LLM it replaces is fine."""
    names_a_version = _VERSION.fullmatch(asked) or asked.startswith(f"{_without_version(served)}@")
    if names_a_version and asked != served:
        raise _not_served(asked, served)


def _without_version(name: str) -> str:
    """`NAME` for `NAME@N`. Any other name is unchanged, such as a folder's path with an @ in it."""
    return name.partition("@")[0] if _VERSION.fullmatch(name) else name


def _not_served(asked: str, served: str) -> Refusal:
    """The refusal of a model that is not the served one."""
    return Refusal(404, f"The model {excerpt(asked)} is not served here. This server has {served}.", "model_not_found")
