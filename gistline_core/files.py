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
    """All the files below the folder, at any depth, sorted by path."""
    return sorted(path for path in folder.rglob("*") if path.is_file())


def hash_files(paths: Iterable[Path], root: Path, replaced: Mapping[str, bytes] | None = None) -> str:
    """A hash of the files' contents and of their names below `root`.

    `replaced` maps some of those names to contents that are hashed in place of the files' own.
    """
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
    """A hash of the names and contents of all the files below the folder."""
    return hash_files(files_under(folder), folder)


def hash_values(*values: object) -> str:
    """A hash of the values' JSON form. The order of a mapping's keys does not matter."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True, default=str).encode())


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    """Makes `destination` a hard link to `source`, or a copy where a link is not possible.

    A hard link takes no space, and its content stays when either name is deleted. Never write into a linked file.
    """
    try:
        os.link(source, destination)
    except OSError:  # another file system, or one without links
        shutil.copyfile(source, destination)


def link_folder(source: Path, destination: Path, without: Iterable[str] = ()) -> None:
    """Recreates a folder at `destination` with hard links or copies, leaving out names that match `without`."""
    ignore = shutil.ignore_patterns(*without)
    shutil.copytree(source, destination, copy_function=link_or_copy, ignore=ignore, dirs_exist_ok=True)


def share_storage(folder: Path, pool: Path) -> None:
    """Replaces each of the folder's files that was seen before with a hard link to its first copy.

    The folder `pool` holds a link to each first copy, named by its hash. Pooled files that nothing else links to are
    deleted.
    """
    for path in files_under(folder):
        first = pool / hash_files([path], folder)
        with suppress(OSError):  # on a file system without links, each folder keeps its own copy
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
    """The hidden path beside `path` under which it is written until it is complete."""
    return path.with_name(f".{path.name}.partial")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, which is renamed to `path` once it is complete and on disk.

    If the block fails, `path` is left as it was.
    """
    partial = partial_name(path)
    try:
        yield partial
        written_files = files_under(partial) if partial.is_dir() else [partial]
        for written in written_files:
            with written.open("rb") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_directory(folder: Path) -> Iterator[Path]:
    """Yields an empty temporary folder to fill, which is renamed to `folder` once it is complete and on disk."""
    with atomic_file(folder) as partial:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        yield partial
