"""Turns the `guard` settings into a model's guard: a threshold that was given, or one chosen from people's labels."""

import json
from collections.abc import Sequence
from pathlib import Path

from gistline_core import inference
from gistline_core.config import Parameters, ScoreSettings
from gistline_core.errors import InputError
from gistline_core.files import atomic_file, hash_files, hash_values
from gistline_core.inference.device import Device, resolve_device
from gistline_core.inference.manifest import DEFAULT_JUDGE, Guard, Manifest, Promise
from gistline_core.messages import log, progress_bar
from gistline_core.models.folder import read_manifest
from gistline_core.models.judges import with_pinned_guard
from gistline_core.models.pins import ModelPin
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import Label, labels_of, plain_form
from gistline_core.registry.version import Version
from gistline_core.scoring.calibration import CERTAINTY, LEVEL, TooFewLabels, calibrate, percent, require_labels
from gistline_core.user_cache import cache_folder

_ROWS_AT_ONCE = 32  # An interrupted calibration loses no more than this.

Measurement = tuple[float, bool]
"""The guard's confidence in what the model writes for a labelled source, and whether that is the labelled summary."""


def apply_guard_settings(
    pin: ModelPin, registry: Registry, parameters: Parameters, device: Device | None = None, level: float = LEVEL
) -> ModelPin:
    """The pin with the guard that the settings ask for, and that guard's judge fetched. Unchanged if they ask nothing.

    Under `guard.max_error`, the model and the judge are run on the labelled rows, on this device. `level` is the
    significance level of that calibration.
    """
    settings = parameters.guard
    if not settings.is_set:
        return pin

    manifest = pin.manifest_in(pin.fetch(registry, weights=False))
    if settings.max_error:
        manifest = _calibrated(pin, manifest, registry, parameters, device or resolve_device(), level)
    else:
        manifest = manifest.with_threshold(settings.threshold, _judge_for(pin, manifest, registry, parameters.score))
        manifest = with_pinned_guard(manifest, parameters.model.local_files_only, device)
    if manifest.guard:
        log.info(manifest.guard.description)
    return pin.run_as(manifest)


def check_max_error(parameters: Parameters) -> None:
    """Raises an InputError if a run that trains asks for `guard.max_error`: its model can have no labels yet."""
    if parameters.guard.max_error and parameters.train.trains:
        name = parameters.registered_name
        raise InputError(
            "guard.max_error needs people's labels of the model's own summaries, and this model is not trained yet.\n"
            f"  1. Train without it, which registers a version {name}@N.\n"
            f"  2. Label its summaries: gistline review {name}@N\n"
            f"  3. Repeat this command with --model {name}@N --set train.num_train_epochs=0"
        )


def judge_settings_of(registry: Registry, version: Version) -> ScoreSettings:
    """The `score` settings of a version's run, as far as they are about its judge."""
    stored = registry.parameters(version).get("score", {})
    return ScoreSettings(**{key: stored[key] for key in ("judge", "judge_rows") if key in stored})


def _judge_for(pin: ModelPin, manifest: Manifest, registry: Registry, score: ScoreSettings) -> str | None:
    """The judge of a new guard: the one that the user names, or else the stored guard's, or else the version's own."""
    if "judge" in score.model_fields_set:
        return score.judge
    if manifest.guard:
        return manifest.guard.judge
    if pin.origin == "registry":
        score = judge_settings_of(registry, registry.get(pin.name))
    return DEFAULT_JUDGE if score.judge_is_endpoint else score.judge


def _calibrated(
    pin: ModelPin, manifest: Manifest, registry: Registry, parameters: Parameters, device: Device, level: float
) -> Manifest:
    """The manifest with a guard whose threshold keeps `guard.max_error`, by the labels of the pinned version."""
    max_error = parameters.guard.max_error
    assert max_error
    measuring = manifest.with_threshold(0, _judge_for(pin, manifest, registry, parameters.score))
    if _promises(manifest, max_error, measuring.guard, device):
        return manifest
    if pin.origin != "registry":
        raise InputError(
            f"guard.max_error needs people's labels, which belong to a registered version, and {pin.name} is not one.\n"
            "Name the model as NAME or NAME@N, or set guard.threshold."
        )

    labels = labels_of(registry, registry.get(pin.name))
    how_to_label = f"Collect labels with `gistline review {pin.name}`."
    try:
        require_labels(len(labels), max_error, level)
    except TooFewLabels as error:
        raise TooFewLabels(f"{pin.name}: {error}\n{how_to_label}") from error

    measuring = with_pinned_guard(measuring, parameters.model.local_files_only, device)
    labelled = _labelled_confidences(pin.run_as(measuring), registry, labels, device)
    try:
        chosen = calibrate(labelled, max_error, level)
    except TooFewLabels as error:
        raise TooFewLabels(f"{pin.name}: {error}\n{how_to_label} Or allow more than {percent(max_error)}.") from error

    promise = Promise(
        max_error=max_error,
        certainty=CERTAINTY,
        labels=chosen.labels,
        answered=chosen.answered,
        wrong=chosen.wrong,
        device=device.kind,
    )
    assert measuring.guard
    return measuring.with_guard(Guard(threshold=chosen.threshold, judge=measuring.guard.judge, promise=promise))


def _promises(manifest: Manifest, max_error: float, wanted: Guard | None, device: Device) -> bool:
    """Whether the stored guard makes this very promise already, with the wanted judge and on this kind of device."""
    if not (manifest.guard and manifest.promise and wanted and manifest.guard.judge == wanted.judge):
        return False
    is_same = manifest.promise.max_error == max_error and manifest.promise.device == device.kind
    return is_same and with_pinned_guard(manifest) == manifest


def _labelled_confidences(
    pin: ModelPin, registry: Registry, labels: Sequence[Label], device: Device
) -> list[tuple[float, bool]]:
    """For each label, the confidence in what the model writes today, and whether that counts as wrong.

    Another summary than the labelled one does, since nobody has judged it, and leaving it out would flatter the model.
    Raises an InputError if that is due to a changed decoding.
    """
    pairs = list(zip(_measurements(pin, registry, labels, device), labels, strict=True))
    labelled = [(confidence, not (is_same and label.faithful)) for (confidence, is_same), label in pairs]
    if not (others := sum(not is_same for (_, is_same), _ in pairs)):
        return labelled

    differences = f"{pin.name} writes another summary for {others:,} of its {len(labels):,} labelled rows"
    folder = pin.fetch(registry, weights=False)
    if pin.manifest_in(folder).decoding != read_manifest(folder).decoding:
        raise InputError(
            f"With these `generate` settings, {differences}, so the labels do not apply.\n"
            "Leave the settings out; or store them in a version of their own, and label that."
        )
    log.warning(f"{differences}, which count as wrong.")
    return labelled


def _measurements(pin: ModelPin, registry: Registry, labels: Sequence[Label], device: Device) -> list[Measurement]:
    """The measurement for each label.

    They are remembered under hashes of the rows, so that only new labels need the model and the judge.
    """
    from gistline_core.models.loading import load_predictor

    code = Path(inference.__file__).parent
    identity = hash_values(pin.fingerprint, device.kind, hash_files(sorted(code.rglob("*.py")), code))
    file = cache_folder("confidences") / f"{identity}.json"
    by_key = {hash_values(label.source, label.summary): label for label in labels}
    known = {key: measurement for key, measurement in _remembered(file).items() if key in by_key}

    if new := [key for key in by_key if key not in known]:
        log.info(f"Choosing the threshold: {pin.name} and its guard are run once on {len(new):,} labelled rows.")
        predictor = load_predictor(pin.fetch(registry), pin.manifest, device)
        predictor.progress_bar = None
        with progress_bar("Calibrating", len(new)) as bar:
            for start in range(0, len(new), _ROWS_AT_ONCE):
                keys = new[start : start + _ROWS_AT_ONCE]
                outputs = predictor.run_with_drafts([by_key[key].source for key in keys])
                for key, output in zip(keys, outputs, strict=True):
                    known[key] = output.confidence or 0, plain_form(output.text) == plain_form(by_key[key].summary)
                with atomic_file(file) as partial:
                    partial.write_text(json.dumps(known))
                bar.update(len(keys))
    return [known[key] for key in by_key]


def _remembered(file: Path) -> dict[str, Measurement]:
    """The measurements in a file of the cache. There are none if it is missing or damaged."""
    try:
        return {
            key: (confidence, is_same) for key, (confidence, is_same) in dict(json.loads(file.read_bytes())).items()
        }
    except (OSError, ValueError, TypeError):
        return {}
