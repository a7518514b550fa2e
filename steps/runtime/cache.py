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
_ALWAYS = ("files.py", "config", "inference", "data/rows.py")
_SCORING_LIBRARIES = ("rouge-score", "nltk", "sacrebleu", "numpy")
_MODEL_LIBRARIES = ("transformers", "tokenizers", "torch", "ctranslate2")


def tokenizing_code() -> str:
    return _code_hash(["tasks"], ["transformers", "tokenizers", "sentencepiece"])


def training_code() -> str:
    return _code_hash(["scoring", "tasks", "training"], [*_MODEL_LIBRARIES, *_SCORING_LIBRARIES, "accelerate", "peft"])


def packaging_code() -> str:
    return _code_hash(["training/packaging.py"], [])


def evaluation_code() -> str:
    return _code_hash(["scoring", "tasks", "training/trained_rows.py"], [*_MODEL_LIBRARIES, *_SCORING_LIBRARIES])


def keyed_on(code: Callable[[], str]) -> CachePolicy:
    return CachePolicy.model_validate({"cache_func": code})


def _code_hash(parts: list[str], libraries: list[str]) -> str:
    places = [_CORE / part for part in (*_ALWAYS, *parts)]
    files = sorted(file for place in places for file in (place.rglob("*.py") if place.is_dir() else [place]))
    return hash_values(hash_files(files, _CORE), [_version(library) for library in libraries])
