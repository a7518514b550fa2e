"""Hashing, linking and safely writing files and folders."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def hash_files(paths: Iterable[Path], root: Path, replaced: Mapping[str, bytes] | None = None) -> str:
    """A hash of the files' contents and of their names below `root`. `replaced` gives other contents for some names."""
    digest = xxhash.xxh3_128()
    for path in paths:
        name = path.relative_to(root).as_posix()
        if replaced and name in replaced:
            digest.update(f"{name}\0{len(replaced[name])}\0".encode() + replaced[name])
            continue
        digest.update(f"{name}\0{path.stat().st_size}\0".encode())
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def hash_folder(folder: Path) -> str:
    return hash_files(files_under(folder), folder)


def hash_values(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=str).encode())


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    """A hard link takes no space and outlives either name. Never write into a linked file."""
    try:
        os.link(source, destination)
    except OSError:  # another file system, or one without links
        shutil.copyfile(source, destination)


def link_folder(source: Path, destination: Path, without: Iterable[str] = ()) -> None:
    ignore = shutil.ignore_patterns(*without)
    shutil.copytree(source, destination, copy_function=link_or_copy, ignore=ignore, dirs_exist_ok=True)


def share_storage(folder: Path, pool: Path) -> None:
    """Makes files that were seen before into links to their first copy, which `pool` remembers."""
    for path in files_under(folder):
        first = pool / hash_files([path], folder)
        with suppress(OSError):  # without links, each keeps its own copy
            if first.exists():
                os.link(first, partial_name(path))
                partial_name(path).replace(path)
            else:
                os.link(path, first)
    for pooled in pool.iterdir():
        with suppress(FileNotFoundError):
            if pooled.stat().st_nlink == 1:
                pooled.unlink()


def partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a place to write `path`, which gets its name only once it is complete and on disk."""
    partial = partial_name(path)
    try:
        yield partial
        for written in files_under(partial) if partial.is_dir() else [partial]:
            with written.open("rb") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True) if partial.is_dir() else partial.unlink(missing_ok=True)


@contextmanager
def atomic_directory(folder: Path) -> Iterator[Path]:
    with atomic_file(folder) as partial:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        yield partial
