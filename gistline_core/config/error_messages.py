"""Turns pydantic's findings into lines that name the key and the fix."""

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
    for name in section.model_fields:
        if inner := subsection(section, name):
            yield from dotted_keys(inner, f"{prefix}{name}.")
        else:
            yield prefix + name


def subsection(section: type[BaseModel], name: str) -> type[BaseModel] | None:
    field = section.model_fields.get(name)
    kind = field.annotation if field else None
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


def _follow(section: type[BaseModel], location: tuple[int | str, ...]) -> tuple[type[BaseModel], list[str]]:
    """The keys of a location, without pydantic's union labels, and the section that holds the last."""
    path = []
    for part in map(str, location):
        path.append(part)
        if not (inner := subsection(section, part)):
            break
        section = inner
    return section, path


def _suggest(name: str, section: type[BaseModel], root: type[BaseModel]) -> str:
    if _KNOWN_AS.get(name) in section.model_fields:
        return unknown_key(_KNOWN_AS[name], section.model_fields)
    if section is root and (parameters := subsection(root, "parameters")) and name in parameters.model_fields:
        return "unknown key at the top of a config file. Put it under `parameters:`."
    if not any(name in key for key in section.model_fields) and (
        elsewhere := [key for mark in "._" for key in dotted_keys(root) if key.endswith(mark + name)]
    ):
        return f"unknown key. Did you mean {elsewhere[0].removeprefix('parameters.')}?"
    return unknown_key(name, section.model_fields)
