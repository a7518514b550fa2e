"""Pins a judge that runs on this machine: to score summaries, to rerank them, or to guard them."""

from gistline_core.config.settings import ModelSettings
from gistline_core.errors import InputError
from gistline_core.inference.device import Device, resolve_device
from gistline_core.inference.faithfulness.judges import judge_class, load_judge
from gistline_core.inference.families import family_of
from gistline_core.inference.hub import cached_folder, has_weights
from gistline_core.inference.manifest import (
    DEFAULT_JUDGE,
    GUARD_JUDGE,
    STOCK_JUDGES,
    Decoding,
    Guard,
    Manifest,
    split_revision,
)
from gistline_core.messages import log
from gistline_core.models.hub import HUB_ID
from gistline_core.models.pins import ModelPin, NoRegistry, pin_model


def pin_local_judge(name: str, offline: bool, revision: str | None = None) -> ModelPin:
    """The pin of a hub model or a folder. Its weights are downloaded only if its architecture can judge."""
    pin = pin_model(ModelSettings(name=name, revision=revision, local_files_only=offline), NoRegistry())
    if judge_class(family_of(pin.fetch(NoRegistry(), weights=False))) is None:
        raise InputError(
            f"{name} cannot judge.\nName a seq2seq model that answers yes or no, such as {DEFAULT_JUDGE}, "
            "or a classifier with a label `entailment` or `supported` in its config.json."
        )
    pin.fetch(NoRegistry())
    return pin


def with_pinned_judge(
    decoding: Decoding, offline: bool = False, trial: bool = False, device: Device | None = None
) -> Decoding:
    """The decoding with `rerank_judge` as `NAME@REVISION`, and that judge fetched. Unchanged if it does not rerank.

    The revision thereby reaches all that holds the decoding: a stored model, a cache's key and a batch job's journal.
    With `trial`, a judge of the user's own is also tried on the device, so that it fails before a model is trained.
    """
    if not decoding.rerank:
        return decoding

    pinned = _pinned(decoding.rerank_judge, "generate.rerank_judge", offline, trial, device)
    if decoding.judge_revision and pinned != decoding.rerank_judge:
        log.warning(
            f"The judge in {decoding.judge_name} has changed since the model was stored, so the summaries may differ."
        )
    return decoding.model_copy(update={"rerank_judge": pinned})


def with_pinned_guard(manifest: Manifest, offline: bool = False, device: Device | None = None) -> Manifest:
    """The manifest with its guard's judge as `NAME@REVISION`, and that judge fetched. Unchanged if it has none.

    A judge that was not pinned yet is also tried on the device. One whose files have changed ends the guard's promise.
    """
    guard = manifest.guard
    if not guard or not guard.judge:
        return manifest

    is_new = guard.judge == guard.judge_name
    pinned = _pinned(guard.judge, GUARD_JUDGE, offline, trial=is_new, device=device)
    if pinned == guard.judge:
        return manifest
    if not is_new:
        log.warning(f"The judge in {guard.judge_name} has changed since the guard's threshold was chosen for it.")
    return manifest.with_guard(Guard(threshold=guard.threshold, judge=pinned))


def _pinned(judge: str, setting: str, offline: bool, trial: bool, device: Device | None) -> str:
    """A judge as `NAME@REVISION`, once it is fetched, and with `trial` tried. An error names the setting."""
    name, revision = split_revision(judge)
    try:
        pin = pin_local_judge(name, offline or _is_downloaded(name, revision), revision)
        if trial and name not in STOCK_JUDGES:
            load_judge(pin.fetch(NoRegistry()), device or resolve_device())
    except InputError as error:
        raise InputError(f"{setting}: {error}") from error
    return f"{pin.name}@{pin.revision}"


def _is_downloaded(name: str, revision: str | None) -> bool:
    """Whether the name is a hub id whose weights are on this machine, so that the hub need not be asked."""
    folder = cached_folder(name, revision) if HUB_ID.fullmatch(name) else None
    return folder is not None and has_weights(folder)
