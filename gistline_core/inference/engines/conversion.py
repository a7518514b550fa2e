"""Converts a model for CTranslate2, and keeps the last few conversions beside Hugging Face's downloads."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ctranslate2
import xxhash
from filelock import FileLock
from huggingface_hub import constants

from ..families.family import Family
from ..manifest import GENERATION_FILE, MANIFEST_FILE

KEPT_ENGINES = 4  # a candidate, its two rivals and the judge
_SETTINGS_FILES = (MANIFEST_FILE, GENERATION_FILE)


class NotConvertible(Exception):
    """CTranslate2 cannot run this model. The message is a clause that says why."""


def engine_cache() -> Path:
    """The folder in which converted models are cached."""
    return Path(constants.HF_ASSETS_CACHE) / "gistline" / "engines"


def convert(family: Family, destination: Path, quantization: str = "float32") -> None:
    """Writes the model to `destination` in CTranslate2's format, or raises NotConvertible."""
    if not family.converts:
        raise NotConvertible(f"{family.name} models are not converted")
    from ctranslate2.converters import TransformersConverter

    class Converter(TransformersConverter):  # type: ignore[misc]
        """CTranslate2's converter, which lets the family prepare the model and names the missing special tokens."""

        def load_model(self, *args: Any, **kwargs: Any) -> Any:
            model = super().load_model(*args, **kwargs)
            if obstacle := family.prepare_conversion(model):
                raise NotConvertible(obstacle)
            return model

        def load_tokenizer(self, *args: Any, **kwargs: Any) -> Any:
            tokenizer = super().load_tokenizer(*args, **kwargs)
            for role in ("bos_token", "unk_token"):  # CTranslate2 wants both named, though we give it whole inputs
                setattr(tokenizer, role, getattr(tokenizer, role) or tokenizer.eos_token)
            return tokenizer

    try:
        Converter(str(family.folder)).convert(str(destination), quantization=quantization, force=True)
    except (ValueError, KeyError, NotImplementedError) as error:
        raise NotConvertible(f"this model does not convert ({error})") from error


@contextmanager
def converted(family: Family, keep: bool) -> Iterator[Path]:
    """The folder of the model's conversion for CTranslate2, which stays in place until the block ends.

    With `keep`, the conversion is cached, and the least recently used ones are deleted. Otherwise it is temporary.
    """
    if not keep or not _is_writable(engine_cache()):
        with tempfile.TemporaryDirectory(prefix="gistline-engine-") as temporary:
            convert(family, Path(temporary) / "engine")
            yield Path(temporary) / "engine"
        return

    engine = engine_cache() / _engine_name(family.folder)
    with FileLock(engine_cache().with_suffix(".lock")):
        if not engine.is_dir():
            _convert_atomically(family, engine)
        engine.touch()
        for unused in sorted(engine_cache().iterdir(), key=os.path.getmtime)[:-KEPT_ENGINES]:
            shutil.rmtree(unused)
        yield engine


def forget_engines() -> None:
    """Deletes all cached conversions."""
    if engine_cache().is_dir():
        with FileLock(engine_cache().with_suffix(".lock")):
            for engine in engine_cache().iterdir():
                shutil.rmtree(engine)


def _is_writable(folder: Path) -> bool:
    """Whether the folder can be written to. It is created if it is missing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _convert_atomically(family: Family, destination: Path) -> None:
    """Converts the model into a folder that gets its name only once it is complete and on the disk."""
    with tempfile.TemporaryDirectory(dir=destination.parent) as temporary:
        partial = Path(temporary) / "engine"
        convert(family, partial)
        for path in partial.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        partial.rename(destination)


def _engine_name(folder: Path) -> str:
    """The name of a model's conversion in the cache: CTranslate2's version, and a hash of the files that it reads."""
    digest = xxhash.xxh3_128()
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.name not in _SETTINGS_FILES:
            digest.update(f"{path.name}\0{path.stat().st_size}\0".encode())
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return f"{ctranslate2.__version__}-{digest.hexdigest()}"
