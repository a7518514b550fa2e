"""Cache keys for the code that a step calls. ZenML's own key covers only the step's function."""

import functools
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from zenml.config import CachePolicy

import gistline_core
from gistline_core.files import hash_files, hash_values

_CORE = Path(gistline_core.__file__).parent
_version = functools.cache(metadata.version)
_ENCODING = ("tasks", "inference/vocabulary.py", "inference/manifest.py")


def tokenizing_code() -> str:
    return _code_hash(_ENCODING, "transformers", "tokenizers", "sentencepiece")


def training_code() -> str:
    """Without the metrics and the engines, which only draw the validation curves."""
    parts = ("training", *_ENCODING, "inference/families", "inference/device.py", "models/trained_rows.py")
    return _code_hash(parts, "transformers", "tokenizers", "torch", "accelerate", "peft")


def packaging_code() -> str:
    return _code_hash(("models/folder.py", "inference/manifest.py"))


def prediction_code() -> str:
    parts = ("tasks", "inference", "scoring/predictions.py", "models/trained_rows.py")
    return _code_hash(parts, "transformers", "tokenizers", "torch", "ctranslate2")


def scoring_code() -> str:
    return _code_hash(("scoring", "inference"), "rouge-score", "nltk", "sacrebleu", "numpy", "ctranslate2")


def choosing_code() -> str:
    return hash_values(training_code(), prediction_code(), scoring_code())


def keyed_on(code: Callable[[], str]) -> CachePolicy:
    return CachePolicy.model_validate({"cache_func": code})


def _code_hash(parts: tuple[str, ...], *libraries: str) -> str:
    places = [_CORE / part for part in parts]
    files = sorted(file for place in places for file in (place.rglob("*.py") if place.is_dir() else [place]))
    return hash_values(hash_files(files, _CORE), [_version(library) for library in libraries])
