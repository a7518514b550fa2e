"""Hashing, linking and safely writing files and folders."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def hash_files(paths: Iterable[Path], root: Path) -> str:
    """A hash of the files' contents and of their names below `root`."""
    digest = xxhash.xxh3_128()
    for path in paths:
        digest.update(f"{path.relative_to(root).as_posix()}\0{path.stat().st_size}\0".encode())
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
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
def whole_or_absent(folder: Path) -> Iterator[Path]:
    """Yields a place to write `folder`, which gets its name only once it is complete and on disk."""
    partial = partial_name(folder)
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        for path in files_under(partial):
            with path.open("rb") as file:
                os.fsync(file.fileno())
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
