"""Whether a model folder still holds what was stored in it."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from gistline_core.files import files_under, hash_files
from gistline_core.inference.manifest import MANIFEST_FILE
from gistline_core.models.hub import has_weights
from gistline_core.models.trained_rows import SIGNATURES_FILE


def fingerprint(folder: Path) -> str:
    """It names a model, and bans one that was rolled back."""
    return hash_files(_identifying_files(folder), folder)


def checksums(folder: Path) -> dict[str, str]:
    return {path.name: hash_files([path], folder)[:16] for path in _identifying_files(folder)}


def evident_damage(folder: Path) -> str | None:
    """What shows without reading the weights."""
    if not folder.is_dir():
        return "its files are gone"
    present = {name: (folder / name).is_file() for name in (MANIFEST_FILE, "config.json")}
    if missing := [name for name, found in (present | {"model.safetensors": has_weights(folder)}).items() if not found]:
        return f"{missing[0]} is gone"
    return unreadable_weights(folder)


def unreadable_weights(folder: Path) -> str | None:
    for weights in folder.glob("model*.safetensors"):
        try:
            safe_open(weights, "numpy")
        except SafetensorError:
            return f"{weights.name} is cut short or overwritten"
    return None


def changed_file(folder: Path, stored: dict[str, str]) -> str | None:
    found = checksums(folder)
    changed = (name for name in stored if found.get(name) != stored[name])
    return next((f"{name} {'has changed' if name in found else 'is gone'}" for name in changed), None)


def _identifying_files(folder: Path) -> list[Path]:
    """The signatures follow from the rows, whose keys count. The same model may have been stored without them."""
    return [path for path in files_under(folder) if path.name not in (SIGNATURES_FILE, ".DS_Store")]
