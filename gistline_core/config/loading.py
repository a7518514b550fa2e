"""Puts a run's configuration together: the pipeline's defaults, config files, flags, then `--set`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gistline_core.config.error_messages import describe_problems, subsection
from gistline_core.config.run_config import RunConfig
from gistline_core.config.settings import Parameters
from gistline_core.errors import InputError, excerpt

SHIPPED_CONFIGS = Path(__file__).parents[2] / "configs"
_DEFAULT_RECIPE = "flan_t5"
_SMALLER_DEFAULT_MODEL = "google/flan-t5-base"  # not in the recipe, where it would replace a model that the user names
_YAML_VALUE = re.compile(r"[\[{].*[\]}]|\".*\"|'([^']|'')*'|null|true|false|-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?", re.S)


def read_settings(
    files: Iterable[str | Path] = (), flags: Mapping[str, Any] | None = None, overrides: Iterable[str] = ()
) -> dict[str, Any]:
    """The settings that the user gave, validated and nested as in a config file, without any defaults.

    `flags` maps dotted keys to values, and `overrides` are `KEY=VALUE`. Later sources win, and all problems are
    reported at once.
    """
    files = list(files)
    problems: list[str] = []
    merged: dict[str, Any] = {}
    for file in files:
        try:
            merged = merge(merged, _read(_find(Path(file))))
        except InputError as error:
            problems.append(str(error))
    plain_flags = {key: str(value) if isinstance(value, Path) else value for key, value in (flags or {}).items()}
    merged = nested(plain_flags, merged)
    for override in overrides:
        try:
            merged = merge(merged, _nest(*_parse(override)))
        except InputError as error:
            problems.append(str(error))
    config = _validated(merged, problems)

    output = Path(config.parameters.output or "").expanduser()
    if output.is_file() and any(output.samefile(_find(Path(file))) for file in files):
        raise InputError(f"--output {output} is one of the config files. Choose another name.")
    return config.model_dump(mode="json", exclude_unset=True)


def config_for(task: str | None, settings: dict[str, Any]) -> RunConfig:
    """The whole configuration: the user's `settings` over the task's file in `configs/`, over the class defaults.

    A summarizer whose model the user leaves open also gets the default recipe, under the user's settings.
    """
    defaults = _read(SHIPPED_CONFIGS / f"{task}.yaml") if task else {}
    if task == "summarize" and not _names_a_model(settings):
        defaults = merge(defaults, _read(SHIPPED_CONFIGS / f"{_DEFAULT_RECIPE}.yaml"))
        defaults = nested({"model.smaller": _SMALLER_DEFAULT_MODEL}, defaults)
    return _validated(merge(defaults, settings), [])


def _names_a_model(settings: dict[str, Any]) -> bool:
    """Whether the settings name a model, or say something that is meant for one particular model."""
    parameters = settings.get("parameters", {})
    model = parameters.get("model", {})
    searches_models = "model.name" in parameters.get("search", {}).get("space", {})
    return searches_models or any(model.get(key) for key in ("name", "revision", "random_init"))


def defaults_for(parameters: Parameters, recipes: Iterable[Path] = ()) -> RunConfig:
    """The configuration of a run that names these parameters' task and model, and sets nothing but the `recipes`."""
    return load_config(parameters.task, recipes, {"model.name": parameters.model.name})


def load_config(
    task: str | None = None,
    files: Iterable[str | Path] = (),
    flags: Mapping[str, Any] | None = None,
    overrides: Iterable[str] = (),
) -> RunConfig:
    """The whole configuration for a task, with its defaults, from config files, flags and `KEY=VALUE` overrides."""
    return config_for(task, read_settings(files, flags, overrides))


def _validated(settings: dict[str, Any], earlier_problems: list[str]) -> RunConfig:
    """The settings as a `RunConfig`. Raises one `InputError` for their problems and the earlier ones, if any."""
    problems = list(earlier_problems)
    try:
        config = RunConfig.model_validate(settings)
    except ValidationError as error:
        problems.extend(describe_problems(error, RunConfig))
    if problems:
        raise InputError("\n  ".join(["The configuration needs fixing:", *problems]))
    return config


def settings_of(overrides: Iterable[str]) -> dict[str, Any]:
    """Parses `KEY=VALUE` texts into a mapping from dotted keys to values."""
    return dict(map(_parse, overrides))


def with_settings(parameters: Parameters, settings: Mapping[str, Any]) -> Parameters:
    """A validated copy of the parameters with `settings`, which maps dotted keys to values, applied."""
    try:
        return RunConfig.model_validate(nested(settings, {"parameters": parameters.model_dump()})).parameters
    except ValidationError as error:
        raise InputError("\n".join(describe_problems(error, RunConfig))) from None


def nested(settings: Mapping[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    """`base`, which is nested as a config file is, with the dotted `settings` merged in. `base` is not changed."""
    for key, value in settings.items():
        base = merge(base, _nest(key, value))
    return base


def _find(file: Path) -> Path:
    """The path of a config file: the user's own, or else a shipped one, named as `lora` or `configs/lora.yaml`."""
    shipped = SHIPPED_CONFIGS / f"{file.stem}.yaml"
    if file.is_file():
        return file
    if file.as_posix() in (file.stem, f"configs/{shipped.name}") and shipped.is_file():
        return shipped
    names = ", ".join(sorted(path.stem for path in SHIPPED_CONFIGS.glob("*.yaml")))
    raise InputError(f"{file}: no such config file. These come with gistline: {names}.")


def _read(file: Path) -> dict[str, Any]:
    """The settings in a YAML config file, not yet validated. Raises an `InputError` if the file cannot be parsed."""
    try:
        content = YAML(typ="safe", pure=True).load(file.read_bytes())
    except (YAMLError, OSError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file}, line {mark.line + 1}" if mark else file
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(f"{place}: {cause}. Save it as UTF-8 YAML, indented with spaces.") from error
    if not isinstance(content, dict | None):
        raise InputError(f"{file}: expected keys such as `parameters:` and `steps:`.")
    return _without_empty_groups(content or {}, RunConfig)


def _without_empty_groups(content: dict[str, Any], section: type[BaseModel]) -> dict[str, Any]:
    """The content with an empty mapping in place of each section that is None.

    Commenting out all of a section's keys leaves such a heading behind, and it must change nothing.
    """
    kept = {}
    for key, value in content.items():
        group = subsection(section, key)
        if group and isinstance(value, dict | None):
            value = _without_empty_groups(value or {}, group)
        kept[key] = value
    return kept


def _parse(override: str) -> tuple[str, Any]:
    """The key and the value of a `KEY=VALUE` override.

    The value is read as YAML if it is a list, a mapping, a quoted text, a number, `null`, `true` or `false`. Any
    other value stays text, and so does a template or a prompt that starts with a brace.
    """
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {excerpt(override)}: write KEY=VALUE, such as train.num_train_epochs=1")
    key = key.strip()

    is_template = key.endswith((".template", ".prompt")) and text.startswith("{")
    if is_template or not _YAML_VALUE.fullmatch(text):  # so that `summarize: `, `no` and `007` stay text
        return key, text
    try:
        return key, YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise InputError(f"--set {key}: not a valid list or mapping. Put text in quotes.") from error


def _nest(key: str, value: Any) -> dict[str, Any]:
    """One dotted key and its value as nested mappings, below `parameters` unless it starts with a top-level key."""
    parts = key.split(".")
    if parts[0] not in RunConfig.model_fields:
        parts.insert(0, "parameters")
    if parts[1:3] == ["gate", "floors"] and parts[3:]:  # the rest is one metric, whose file name may have dots
        parts[3:] = [".".join(parts[3:])]
    for part in reversed(parts[1:]):
        value = {part: value}
    return {parts[0]: value}


def merge(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    """A recursive merge of two nested mappings, in which `overlay` wins. Neither argument is changed."""
    merged = dict(base)
    for key, value in overlay.items():
        if isinstance(value, dict):
            existing = merged.get(key)
            merged[key] = merge(existing if isinstance(existing, dict) else {}, value)
        else:
            merged[key] = value
    return merged
