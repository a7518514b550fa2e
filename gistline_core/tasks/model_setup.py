"""Works out how a pinned model is to be run, and refuses one that does not fit the task."""

from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from gistline_core.config import Parameters
from gistline_core.data.preprocessing import applied_functions
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Splits
from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.inference.families.family import Family
from gistline_core.inference.manifest import GENERATION_FILE, Decoding, Manifest
from gistline_core.inference.preprocessing import joint_name, require_function
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import ModelPin, RegisteredModels
from gistline_core.models.trained_rows import trained_keys
from gistline_core.tasks import TASKS
from gistline_core.tasks.lengths import fitted_lengths

# What a model may learn to write for a line break, in order of preference.
_LINE_BREAK_MARKS = ("||", "##", "@@", "|#|")
# The rest of a checkpoint's decoding describes the texts that it was trained on, and not the user's.
_KEPT_IN_FINE_TUNING = {"num_beams", "length_penalty"}


def set_up(
    pin: ModelPin,
    registry: RegisteredModels,
    parameters: Parameters,
    profile: Profile | None = None,
    splits: Splits | None = None,
) -> ModelPin:
    """The pin, with a manifest that says how to run the model.

    With `splits`, the manifest is for training on those rows. Without, it is for using the model as it is. A model
    that was trained with a `data.preprocess` function is refused without it.
    """
    folder = pin.fetch(registry, weights=False)
    stored = stored_manifest(folder)
    if stored:
        later = applied_functions(splits.path) if splits else []
        require_function(pin.name, stored.preprocess, parameters.data.preprocess, later)
    if stored and profile and not len(trained_keys(folder)):
        log.warning(
            f"{pin.name} has no hashes of its training rows. If it was trained on some of the test rows, its scores "
            "will be too high. Use the registered version, or export it with --with-data."
        )
    if stored and not splits:
        return pin.run_as(_with_given_prompt(with_decoding(stored, parameters.fixed_decoding, parameters), parameters))
    if stored:
        warn_of_lost_guard(pin.name, stored, parameters)

    family = family_of(folder)
    TASKS[parameters.task].check_model(pin.name, family)
    if "AutoConfig" in family.config.get("auto_map", {}):
        raise InputError(f"{pin.name} needs code of its own, and gistline never runs code that comes with a model.")

    manifest = _new_manifest(pin, family, stored, parameters, profile, splits)
    family.check_lengths(manifest)
    if splits and family.is_encoder_decoder and family.generation_settings.get("decoder_start_token_id") is None:
        raise InputError(
            f"{folder} does not say which token starts an output, so it cannot be trained.\n"
            f"Set decoder_start_token_id in its {GENERATION_FILE}."
        )

    prefix = manifest.prefix
    if prefix and profile and all(example.source.startswith(prefix) for example in profile.examples):
        log.warning(f"The sources start with the prefix {prefix!r} already, so it is added only where it is missing.")
    return pin.run_as(manifest)


def with_decoding(stored: Manifest, changes: dict[str, Any], parameters: Parameters) -> Manifest:
    """A stored manifest with these changes to its decoding, and a warning if they end the promise of its guard."""
    manifest = stored.with_decoding(**changes)
    if stored.promise and not manifest.promise and not parameters.guard.is_set:
        log.warning(
            "The guard keeps its threshold, but its error rate is no longer promised. "
            "That rate was measured on summaries that the model wrote without these `generate` settings."
        )
    return manifest


def warn_of_lost_guard(model: str, manifest: Manifest, parameters: Parameters) -> None:
    """Logs a warning if a model has a guard, and the one that this run trains from it or in its place gets none."""
    if manifest.guard and parameters.train.trains and not parameters.guard.is_set:
        log.warning(
            f"{model} has a guard, and the new model gets none, since a threshold suits only the weights that it was "
            "chosen for. Set guard.threshold, or review the new version and set guard.max_error."
        )


def _with_given_prompt(manifest: Manifest, parameters: Parameters) -> Manifest:
    """The manifest with the prompt of `data.prompt` in place of its own, if that is set."""
    return manifest.model_copy(update={"llm_prompt": parameters.data.llm_prompt(otherwise=manifest.llm_prompt)})


def _new_manifest(
    pin: ModelPin,
    family: Family,
    stored: Manifest | None,
    parameters: Parameters,
    profile: Profile | None,
    splits: Splits | None,
) -> Manifest:
    """A manifest for a model that is about to be trained, or that has no stored manifest.

    This also sets the family's prompt template.
    """
    task, settings = TASKS[parameters.task], parameters.model
    parent = stored if stored and stored.task == task.name else None

    columns = _column_names(parameters, profile)
    if parent and not settings.languages:
        prefix = parent.prefix if settings.prefix is None else settings.prefix
        family.prompt_template = parent.prompt_template
    else:
        prefix = task.prefix(family, columns) if settings.prefix is None else settings.prefix
        family.prompt_template = family.prompt_template_for(task.languages(columns))

    max_new_tokens = parameters.fixed_decoding.get("max_new_tokens", task.decoding.max_new_tokens)
    rows = splits["train"] if splits else None
    source_length, target_length = fitted_lengths(family, rows, prefix, parameters, max_new_tokens)

    inherited = {}
    if parent:
        inherited = parent.decoding.model_dump()
    elif not stored:
        inherited = family.own_decoding()
    manifest = Manifest(
        task=task.name,
        prefix=prefix,
        max_source_length=source_length,
        max_target_length=target_length,
        decoding=_decoding(parameters, target_length, inherited),
        base_model=pin.name,
        base_revision=pin.revision,
        prompt_template=family.prompt_template,
    )
    if not splits:
        return _with_given_prompt(manifest, parameters)

    most_references = pc.max(pc.list_value_length(splits["train"].table()["targets"])).as_py()
    line_break = parent.line_break if parent else None
    found_prompt = splits.prompt() or (profile.prompt if profile else None)
    from_the_rows = {
        "inputs": profile.inputs if profile else None,
        "llm_prompt": found_prompt or parameters.data.llm_prompt(parent.llm_prompt if parent else None),
        "preprocess": joint_name(parameters.data.preprocess, applied_functions(splits.path)),
        "all_references": settings.all_references and most_references > 1,
        "shortest_source": pc.min(pc.utf8_length(splits["train"].table()["source"])).as_py(),
        "line_break": line_break or _line_break_mark(family, splits, settings.keep_line_breaks),
    }
    return manifest.model_copy(update=from_the_rows)


def _column_names(parameters: Parameters, profile: Profile | None) -> list[str]:
    """The names that may reveal the languages, the source's first.

    They are `model.languages`, or else the columns that were read, or else the columns that the settings name.
    """
    if parameters.model.languages:
        return list(parameters.model.languages)
    if profile:
        return [profile.files[0].source, *profile.files[0].targets]
    return [*parameters.data.sources[:1], *parameters.data.targets]


def tuned_decoding(start: ModelPin, folder: Path, parameters: Parameters) -> Decoding:
    """The decoding of the model that will be trained from `start`, whose files are in `folder`."""
    manifest = start.manifest_in(folder)
    if stored_manifest(folder):
        return manifest.decoding
    return _decoding(parameters, manifest.max_target_length, manifest.decoding.model_dump(include=_KEPT_IN_FINE_TUNING))


def _decoding(parameters: Parameters, target_length: int, inherited: dict[str, Any]) -> Decoding:
    """The merged decoding: the user's keys override those `inherited` from the model, which override the task's.

    Where the data chose the length of the training targets, outputs may be as long as that.
    """
    defaults = TASKS[parameters.task].decoding.model_dump()
    if parameters.model.max_target_length is None:
        defaults["max_new_tokens"] = target_length
    return Decoding(**defaults | inherited | parameters.fixed_decoding)


def _line_break_mark(family: Family, splits: Splits, wanted: bool) -> str | None:
    """The characters that the model will learn to write for a line break, which vocabularies such as T5's lack.

    None if no mark is needed or `wanted`, or if every candidate is missing from the vocabulary or occurs in a target.
    """
    targets = pc.utf8_trim_whitespace(pc.list_flatten(splits["train"].table()["targets"]))
    if not _occurs("\n", targets):
        return None
    vocabulary = family.vocabulary()
    if vocabulary.keeps("\n"):
        return None

    if wanted:
        for mark in _LINE_BREAK_MARKS:
            if vocabulary.keeps(mark) and not _occurs(mark, targets):
                log.info(f"This model has no token for the targets' line breaks, so it learns {mark} in their place.")
                return mark
    log.warning("The targets have line breaks, which this model will write as spaces (model.keep_line_breaks).")
    return None


def _occurs(text: str, targets: Any) -> bool:
    """Whether any of the targets, an Arrow array of strings, contains the text."""
    return bool(pc.any(pc.match_substring(targets, text)).as_py())
