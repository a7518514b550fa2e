"""Copies a version out of the registry, for use without gistline."""

import json
import shutil
from pathlib import Path

import numpy as np

from gistline_core import migrations
from gistline_core.addresses import without_secrets
from gistline_core.batch.overwriting import check_outside_store
from gistline_core.errors import InputError, plural
from gistline_core.files import atomic_directory
from gistline_core.inference.engines.conversion import NotConvertible, convert
from gistline_core.inference.families import family_of
from gistline_core.messages import log
from gistline_core.models.folder import read_manifest
from gistline_core.models.trained_rows import KEYS_FILE, trained_keys
from gistline_core.registry.client import Registry
from gistline_core.registry.version import MODEL_CARD_FILE, REPORT_FILE, RUN_CONFIG_FILE, Version
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, SUMMARY_FILE, Evaluation

_CARD_FILE = "README.md"
EVIDENCE_FOLDER = "evidence"


def export(
    registry: Registry, version: Version, destination: Path, ctranslate2: bool = False, with_data: bool = False
) -> None:
    """Copies a version's model, model card and evidence into an empty folder, optionally with a CTranslate2 form.

    Only `with_data` does the copy hold rows of the data or their hashes. Its manifest always keeps the LLM's prompt.
    Files are copied and never linked, so that changing the export cannot change the registry.
    """
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise InputError(f"{destination} is not an empty folder. Give a new one.")
    check_outside_store(destination)

    folder = registry.folder(version)
    with atomic_directory(destination.resolve()) as partial:
        _add_model(folder, partial, with_data)
        _add_model_card(registry, version, partial, with_data)
        _add_evidence(registry, version, partial / EVIDENCE_FOLDER, with_data)
        if ctranslate2:
            _add_ctranslate2(version, folder, partial / "ctranslate2")
    if with_data:
        log.warning("\n  ".join(["This export holds data. Share it as you would the data:", *_data_in(destination)]))


def _add_model(model_folder: Path, destination: Path, with_data: bool) -> None:
    """Copies the model's files, and only `with_data` the hashes of its rows.

    With the hashes, anyone could test whether a text, or one like it, was in the data. An empty file of keys takes
    their place, since it marks the folder as one that cannot be run without its manifest.
    """
    hashes = None if with_data else shutil.ignore_patterns("*.npy")
    shutil.copytree(model_folder, destination, ignore=hashes, dirs_exist_ok=True, copy_function=shutil.copyfile)
    if not with_data:
        np.save(destination / KEYS_FILE, np.array([], np.uint64))


def _add_model_card(registry: Registry, version: Version, destination: Path, with_data: bool) -> None:
    """Writes the version's model card as the export's README."""
    stored = registry.read_file(version, MODEL_CARD_FILE)
    if stored is None:
        log.warning(f"{version} has no model card, because its run did not finish. Repeat the run to write it.")
        return
    card = stored.decode()
    (destination / _CARD_FILE).write_text(card if with_data else migrations.unquoted_card(card), encoding="utf-8")


def _add_ctranslate2(version: Version, model_folder: Path, destination: Path) -> None:
    """Writes the model in CTranslate2's format to `destination`: as int8 if it decodes so, and else as float32."""
    is_int8 = read_manifest(model_folder).decoding.quantization == "int8"
    try:
        convert(family_of(model_folder), destination, "int8" if is_int8 else "float32")
    except NotConvertible as cause:
        raise InputError(f"There is no CTranslate2 form of {version}: {cause}. Leave out --ctranslate2.") from None


def _add_evidence(registry: Registry, version: Version, folder: Path, with_data: bool) -> None:
    """Copies the version's config and scores into the folder, and `with_data` its report and test predictions.

    A report counts as data even under `report.text=false`, since it names the data's files and repeats its warnings.
    """
    names = [RUN_CONFIG_FILE, SUMMARY_FILE]
    if with_data:
        names += [REPORT_FILE, PREDICTIONS_FILE]
    for name in names:
        if registry.has_file(version, name):
            folder.mkdir(exist_ok=True)
            registry.download_file(version, name, folder)

    config = folder / RUN_CONFIG_FILE
    if config.exists():  # a version may have been stored with whole addresses
        config.write_text(json.dumps(without_secrets(json.loads(config.read_bytes())), indent=2))

    if not with_data and (folder / SUMMARY_FILE).exists():
        summary = Evaluation(folder).summary
        summary.problems.characters.clear()  # these characters are quoted from the sources
        document = migrations.EVALUATION.stamp(summary.model_dump(mode="json"))
        (folder / SUMMARY_FILE).write_text(json.dumps(document, indent=2))


def _data_in(export_folder: Path) -> list[str]:
    """A line for each part of an export that holds data, which says what it holds."""
    evidence = export_folder / EVIDENCE_FOLDER
    lines = []
    if (evidence / PREDICTIONS_FILE).is_file():
        columns: dict[str, None] = {}  # an ordered set
        rows = 0
        for record in Evaluation(evidence).predictions():
            columns |= dict.fromkeys(record)
            rows += 1
        lines.append(f"{EVIDENCE_FOLDER}/{PREDICTIONS_FILE}: {plural(rows, 'test row')}, with {', '.join(columns)}")
    if (evidence / REPORT_FILE).is_file():
        lines.append(f"{EVIDENCE_FOLDER}/{REPORT_FILE}: the report, with any rows and values that it shows")
    sources = plural(len(trained_keys(export_folder)), "training source")
    return [*lines, f"trained_*.npy: hashes of {sources}, which tell whether a text was among them"]
