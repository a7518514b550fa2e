"""Converts a model for CTranslate2, and keeps the last few conversions beside Hugging Face's downloads."""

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

# The architectures whose output is tested to equal that of transformers.
CONVERTIBLE = ("t5", "mt5", "marian")
KEPT_ENGINES = 3
_SETTINGS_FILES = ("gistline.json", "generation_config.json")


class NotConvertible(Exception):
    pass


def engine_cache() -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "gistline" / "engines"


def convert(folder: Path, config: dict[str, Any], destination: Path, quantization: str = "float32") -> None:
    if config.get("model_type") not in CONVERTIBLE:
        raise NotConvertible(f"{config.get('model_type')} models are not converted")
    from ctranslate2.converters import TransformersConverter

    class Converter(TransformersConverter):  # type: ignore[misc]
        def load_model(self, *args: Any, **kwargs: Any) -> Any:
            model = super().load_model(*args, **kwargs)
            if config["model_type"] == "marian" and model.get_input_embeddings().weight[config["pad_token_id"]].any():
                raise NotConvertible("this Marian model's start embedding is not zero, as CTranslate2 assumes")
            return model

    try:
        Converter(str(folder)).convert(str(destination), quantization=quantization, force=True)
    except (ValueError, KeyError) as error:
        raise NotConvertible(f"this model does not convert ({error})") from error


@contextmanager
def converted(folder: Path, config: dict[str, Any], keep: bool) -> Iterator[Path]:
    """The converted model, which stays in place until the block ends."""
    if not keep or not _is_writable(engine_cache()):
        with tempfile.TemporaryDirectory(prefix="gistline-engine-") as temporary:
            convert(folder, config, Path(temporary) / "engine")
            yield Path(temporary) / "engine"
        return
    engine = engine_cache() / _weights_hash(folder)
    with FileLock(engine_cache().with_suffix(".lock")):
        if not engine.is_dir():
            convert(folder, config, engine_cache() / "partial")
            (engine_cache() / "partial").rename(engine)
        engine.touch()
        for unused in sorted(engine_cache().iterdir(), key=os.path.getmtime)[:-KEPT_ENGINES]:
            shutil.rmtree(unused)
        yield engine


def forget_engines() -> None:
    if engine_cache().is_dir():
        with FileLock(engine_cache().with_suffix(".lock")):
            for engine in engine_cache().iterdir():
                shutil.rmtree(engine)


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _weights_hash(folder: Path) -> str:
    digest = xxhash.xxh3_128(ctranslate2.__version__.encode())
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.name not in _SETTINGS_FILES:
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
    return digest.hexdigest()
