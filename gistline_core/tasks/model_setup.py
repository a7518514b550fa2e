"""Works out how a pinned model is to be run, and refuses one that does not fit the task."""

from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from gistline_core.config import Parameters
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Splits
from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.inference.families.family import Family
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import ModelPin, RegisteredModels
from gistline_core.tasks import TASKS
from gistline_core.tasks.lengths import fitted_lengths

_LINE_BREAK_MARKS = ("||", "##", "@@", "|#|")
# The rest of a checkpoint's decoding describes the texts that it was trained on, and not the user's.
_KEPT_IN_FINE_TUNING = ("num_beams", "length_penalty")


def set_up(
    pin: ModelPin,
    registry: RegisteredModels,
    parameters: Parameters,
    profile: Profile | None = None,
    decoding: dict[str, Any] | None = None,
    splits: Splits | None = None,
) -> ModelPin:
    """To be trained on `splits`, or else run as it is. `decoding` has the keys that the user set, over its own."""
    folder, task, settings = pin.fetch(registry, weights=False), TASKS[parameters.task], parameters.model
    stored, family = stored_manifest(folder), family_of(folder)
    preprocess = parameters.data.preprocess and parameters.data.preprocess.rpartition(":")[2]
    if stored and stored.preprocess and not preprocess:
        log.warning(
            f"{pin.name} was trained on texts that went through {stored.preprocess}, and these do not. "
            f"If they should, set data.preprocess=FILE.py:{stored.preprocess}."
        )
    if stored and not splits:
        return pin.run_as(stored.with_decoding(**decoding or {}))
    task.check_model(pin.name, family)
    if "AutoConfig" in family.config.get("auto_map", {}):
        raise InputError(f"{pin.name} needs code of its own, and gistline never runs code that comes with a model.")
    parent = stored if stored and stored.task == task.name else None
    columns = [profile.files[0].source, *profile.files[0].targets] if profile else []
    columns = list(settings.languages or columns) or [*parameters.data.sources[:1], *parameters.data.targets]
    inherits = parent if not settings.languages else None
    if (prefix := settings.prefix) is None:
        prefix = inherits.prefix if inherits else task.prefix(family, columns)
    family.frames = inherits.frames if inherits else family.frames_for(task.languages(columns))
    own = parent.decoding.model_dump() if parent else {} if stored else family.own_decoding()
    inputs = profile.inputs if profile and splits else None
    # One column is only a hint. Without it, mlm and the first release's schedules keep their models' fingerprints.
    if inputs and not inputs.is_composed and (decoding is None or not task.columns.has_targets):
        inputs = None
    source_length, target_length = fitted_lengths(family, splits["train"] if splits else None, prefix, parameters)
    defaults = _default_decoding(parameters, target_length)
    several = bool(splits and pc.max(pc.list_value_length(splits["train"].table()["targets"])).as_py() > 1)
    manifest = Manifest(
        task=task.name,
        prefix=prefix,
        max_source_length=source_length,
        max_target_length=target_length,
        decoding=defaults if decoding is None else defaults.model_copy(update=own | decoding),
        base_model=pin.name,
        base_revision=pin.revision,
        inputs=inputs,
        frames=family.frames,
        preprocess=preprocess if splits else None,
        all_references=settings.all_references and several,
        line_break=(parent and parent.line_break) or _line_break_mark(family, splits, settings.keep_line_breaks),
    )
    family.check_lengths(manifest)
    if splits:
        family.check_trainable()
    if prefix and profile and all(example.source.startswith(prefix) for example in profile.examples):
        log.warning(f"The sources start with the prefix {prefix!r} already, so it is added only where it is missing.")
    return pin.run_as(manifest)


def tuned_decoding(start: ModelPin, folder: Path, parameters: Parameters, decoding: dict[str, Any]) -> Decoding:
    """That of the model which is trained from `start`."""
    manifest = start.manifest_in(folder)
    if stored_manifest(folder):
        return manifest.decoding
    inherited = manifest.decoding.model_dump(include={*_KEPT_IN_FINE_TUNING, *decoding})
    return _default_decoding(parameters, manifest.max_target_length).model_copy(update=inherited)


def _default_decoding(parameters: Parameters, target_length: int) -> Decoding:
    """Where the data chose how much is learnt, as much may be written."""
    follows = parameters.model.max_target_length is None
    return parameters.generate.model_copy(update={"max_new_tokens": target_length} if follows else {})


def _line_break_mark(family: Family, splits: Splits | None, wanted: bool) -> str | None:
    """Characters that the vocabulary has and no target uses. T5's has no line break."""
    if not splits:
        return None
    targets = pc.utf8_trim_whitespace(pc.list_flatten(splits["train"].table()["targets"]))
    if not _occurs("\n", targets) or (vocabulary := family.vocabulary()).keeps("\n"):
        return None
    mark = next(
        (one for one in _LINE_BREAK_MARKS if wanted and vocabulary.keeps(one) and not _occurs(one, targets)), None
    )
    if mark:
        log.info(f"The targets have line breaks, which this model lacks. It learns {mark} for them.")
    else:
        log.warning("The targets have line breaks, which this model will write as spaces (model.keep_line_breaks).")
    return mark


def _occurs(text: str, targets: Any) -> bool:
    return bool(pc.any(pc.match_substring(targets, text)).as_py())
