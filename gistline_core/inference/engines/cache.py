"""Keeps the last few conversions for CTranslate2 beside Hugging Face's downloads.

Each is a folder named `MODEL-LIBRARIES-CONTENT`: a hash of the model's files, the versions that converted it, and a
hash of the folder's own files, which shows damage. For a model that does not convert, the folder holds the reason.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import xxhash
from filelock import FileLock
from huggingface_hub import constants

from ..families.family import Family
from ..manifest import GENERATION_FILE, MANIFEST_FILE
from .conversion import NotConvertible, convert

KEPT_ENGINES = 4  # a candidate, its two rivals and the judge
_REASON_FILE = "not_convertible.txt"


def engine_cache() -> Path:
    """The folder in which converted models are cached."""
    return Path(constants.HF_ASSETS_CACHE) / "gistline" / "engines"


@contextmanager
def converted(family: Family, keep: bool) -> Iterator[Path]:
    """The folder of the model's conversion, which stays in place until the block ends. Raises NotConvertible.

    With `keep`, the conversion is cached, and the least recently used ones are deleted. Otherwise it is temporary.
    """
    if not keep or not family.converts or not _is_writable(engine_cache()):
        with tempfile.TemporaryDirectory(prefix="gistline-engine-") as temporary:
            convert(family, Path(temporary) / "engine")
            yield Path(temporary) / "engine"
        return

    name = f"{model_key(_checksums(family.folder))}-{version('ctranslate2')}-{version('transformers')}"
    with _lock():
        engine = _intact_engine(name) or _add_engine(family, name)
        engine.touch()
        others = sorted((other for other in _engines() if other != engine), key=os.path.getmtime, reverse=True)
        for unused in others[KEPT_ENGINES - 1 :]:
            shutil.rmtree(unused)

        if (engine / _REASON_FILE).is_file():
            raise NotConvertible((engine / _REASON_FILE).read_text(encoding="utf-8"))
        yield engine


def model_key(checksums: dict[str, str]) -> str:
    """The hash under which a model's conversions are cached, from its files' checksums as a version records them.

    The decoding settings and the hashes of the training rows do not count, since a conversion has neither.
    """
    ignored = (MANIFEST_FILE, GENERATION_FILE, ".npy")
    return _hash({name: checksum for name, checksum in checksums.items() if not name.endswith(ignored)})


def forget_engines(model_keys: Iterable[str]) -> None:
    """Deletes the cached conversions of the models that have these keys."""
    if os.access(engine_cache(), os.W_OK):
        with _lock():
            for key in model_keys:
                for engine in _engines(f"{key}-*"):
                    shutil.rmtree(engine)


def _intact_engine(name: str) -> Path | None:
    """The cached folder of this name, or None if there is none. A damaged one is deleted."""
    for engine in _engines(f"{name}-*"):
        if engine.name == f"{name}-{_hash(_checksums(engine))}":
            return engine
        shutil.rmtree(engine)
    return None


def _add_engine(family: Family, name: str) -> Path:
    """Converts the model, and returns the new cached folder. It holds only the reason if the model does not convert."""
    with tempfile.TemporaryDirectory(dir=engine_cache()) as temporary:
        partial = Path(temporary) / "engine"
        try:
            convert(family, partial)
        except NotConvertible as reason:
            partial = Path(temporary) / "reason"
            partial.mkdir()
            (partial / _REASON_FILE).write_text(str(reason), encoding="utf-8")
        return partial.rename(engine_cache() / f"{name}-{_hash(_checksums(partial))}")


def _engines(pattern: str = "*") -> list[Path]:
    """The cache's folders whose names match the pattern. Stray files, such as a `.DS_Store`, are left out."""
    return [path for path in engine_cache().glob(pattern) if path.is_dir() and not path.is_symlink()]


def _lock() -> FileLock:
    """The cache's lock among processes, not yet acquired."""
    return FileLock(engine_cache().with_suffix(".lock"))


def _is_writable(folder: Path) -> bool:
    """Whether the folder can be written to. It is created if it is missing, and closed to other users."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(folder.stat().st_mode & 0o700)  # weights can give away the texts that they learnt
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _checksums(folder: Path) -> dict[str, str]:
    """The checksum of each file in a folder that is not hidden, by name. They equal those that a version records."""
    checksums = {}
    for path in folder.iterdir():
        if path.is_file() and not path.name.startswith("."):
            checksums[path.name] = _checksum(path)
    return checksums


def _checksum(path: Path) -> str:
    """A short hash of a file's name, size and content."""
    digest = xxhash.xxh3_128(os.fsencode(f"{path.name}\0{path.stat().st_size}\0"))
    with path.open("rb") as file:
        hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:16]


def _hash(checksums: dict[str, str]) -> str:
    """One hash for the checksums of several files."""
    return xxhash.xxh3_64_hexdigest(json.dumps(checksums, sort_keys=True).encode())
