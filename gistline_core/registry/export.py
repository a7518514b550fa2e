"""Copies a version out of the registry, for use without gistline."""

import json
import shutil
from pathlib import Path

from gistline_core import migrations
from gistline_core.addresses import without_secrets
from gistline_core.errors import InputError
from gistline_core.files import atomic_directory
from gistline_core.inference.engines.conversion import NotConvertible, convert
from gistline_core.inference.families import family_of
from gistline_core.messages import log
from gistline_core.models.folder import read_manifest
from gistline_core.registry.client import Registry
from gistline_core.registry.version import MODEL_CARD_FILE, REPORT_FILE, Version
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, SUMMARY_FILE


def export(registry: Registry, version: Version, destination: Path, ctranslate2: bool = False) -> None:
    """Copies a version's model, model card and evidence into an empty folder, optionally with a CTranslate2 form.

    Files are copied and never linked, so that changing the export cannot change the registry.
    """
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise InputError(f"{destination} is not an empty folder. Give a new one.")

    folder = registry.folder(version)
    with atomic_directory(destination.resolve()) as partial:
        shutil.copytree(folder, partial, dirs_exist_ok=True, copy_function=shutil.copyfile)
        if registry.has_file(version, MODEL_CARD_FILE):
            registry.download_file(version, MODEL_CARD_FILE, partial).rename(partial / "README.md")
        else:
            log.warning(f"{version} has no model card, because its run did not finish. Repeat the run to write it.")
        _add_evidence(registry, version, partial / "evidence")
        if ctranslate2:
            _add_ctranslate2(version, folder, partial / "ctranslate2")


def _add_ctranslate2(version: Version, model_folder: Path, destination: Path) -> None:
    """Writes the model in CTranslate2's format to `destination`: as int8 if it decodes so, and else as float32."""
    is_int8 = read_manifest(model_folder).decoding.quantization == "int8"
    try:
        convert(family_of(model_folder), destination, "int8" if is_int8 else "float32")
    except NotConvertible as cause:
        raise InputError(f"There is no CTranslate2 form of {version}: {cause}. Leave out --ctranslate2.") from None


def _add_evidence(registry: Registry, version: Version, folder: Path) -> None:
    """Copies the version's config, evaluation, report and test predictions into the folder, where they exist.

    If the version was trained with `report.text` off, whatever quotes the data is left out.
    """
    quotes_data = registry.parameters(version).get("report", {}).get("text", True)
    names = ["config.json", SUMMARY_FILE, REPORT_FILE]
    if quotes_data:
        names.append(PREDICTIONS_FILE)
    for name in names:
        if registry.has_file(version, name):
            folder.mkdir(exist_ok=True)
            registry.download_file(version, name, folder)

    config = folder / "config.json"
    if config.exists():  # a version may have been stored with whole addresses
        config.write_text(json.dumps(without_secrets(json.loads(config.read_bytes())), indent=2))

    summary = folder / SUMMARY_FILE
    if not quotes_data and summary.exists():
        evaluation = migrations.EVALUATION.upgrade(json.loads(summary.read_bytes()), summary)
        evaluation["problems"]["characters"] = {}  # these characters are quoted from the sources
        summary.write_text(json.dumps(migrations.EVALUATION.stamp(evaluation), indent=2))
    if quotes_data and folder.is_dir():
        log.warning(
            f"The folder {folder.name} quotes the test rows. Take it out before you share the model, if "
            "they are private."
        )
