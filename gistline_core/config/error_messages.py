"""Turns pydantic's validation errors into lines that name the key and the fix."""

from collections.abc import Iterator

from pydantic import BaseModel, ValidationError

from gistline_core.config.section import unknown_key
from gistline_core.errors import excerpt

# Names that people bring from other tools, and that no spelling check would lead to ours.
_KNOWN_AS = {
    "lr": "learning_rate",
    "gpus": "gpu_count",
    "gpu": "gpu_count",
    "cpus": "cpu_count",
    "max_length": "max_new_tokens",
    "fp16": "precision",
    "bf16": "precision",
    "save_strategy": "save_steps",
}


def describe_problems(error: ValidationError, root: type[BaseModel]) -> Iterator[str]:
    """Yields a `KEY: problem` line for each key that failed validation against the model `root`."""
    seen = set()
    for problem in error.errors():
        section, path = _follow(root, problem["loc"])
        key = ".".join(path).removeprefix("parameters.") or "the configuration"
        if key in seen:  # a union reports once for each of its types
            continue
        seen.add(key)

        if problem["type"] == "extra_forbidden":
            yield f"{key}: {_suggest(path[-1], section, root)}"
        elif problem["type"] == "model_type":
            yield f"{key}: expected a group of keys, not {excerpt(problem['input'])}"
        else:
            given = "" if isinstance(problem["input"], dict) else f" (got {excerpt(problem['input'])})"
            yield f"{key}: {problem['msg'].removeprefix('Value error, ')}{given}"


def dotted_keys(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    """Yields the dotted key of every setting in the section and in its subsections, each after `prefix`."""
    for name in section.model_fields:
        if inner := subsection(section, name):
            yield from dotted_keys(inner, f"{prefix}{name}.")
        else:
            yield prefix + name


def subsection(section: type[BaseModel], name: str) -> type[BaseModel] | None:
    """The class of the section's field `name` if that field is itself a section, and else None."""
    field = section.model_fields.get(name)
    kind = field.annotation if field else None
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


def _follow(section: type[BaseModel], location: tuple[int | str, ...]) -> tuple[type[BaseModel], list[str]]:
    """Follows an error's location down from a section.

    Returns the innermost section that the location reaches, and the location's keys without pydantic's union labels.
    """
    path = []
    for part in map(str, location):
        path.append(part)
        if not (inner := subsection(section, part)):
            break
        section = inner
    return section, path


def _suggest(name: str, section: type[BaseModel], root: type[BaseModel]) -> str:
    """The message for an unknown key of the section, with the key or the place that the user probably meant."""
    if _KNOWN_AS.get(name) in section.model_fields:
        return unknown_key(_KNOWN_AS[name], section.model_fields)

    parameters = subsection(root, "parameters")
    if section is root and parameters and name in parameters.model_fields:
        return "unknown key at the top of a config file. Put it under `parameters:`."

    if not any(name in key for key in section.model_fields):
        # The key may belong to another section. A whole key there is a better guess than the end of a longer one.
        for ending in (f".{name}", f"_{name}"):
            for key in dotted_keys(root):
                if key.endswith(ending):
                    return f"unknown key. Did you mean {key.removeprefix('parameters.')}?"
    return unknown_key(name, section.model_fields)
