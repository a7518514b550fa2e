"""Hashing, linking, protecting and safely writing files and folders."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash


def files_under(folder: Path) -> list[Path]:
    """All the files below the folder, at any depth, sorted by path."""
    return sorted(path for path in folder.rglob("*") if path.is_file())


def disk_size(paths: Iterable[Path]) -> int:
    """The bytes in these files. A file with several names counts once, and one that is gone not at all."""
    sizes = {}
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.stat()
            sizes[status.st_dev, status.st_ino] = status.st_size
    return sum(sizes.values())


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
    clear_pool(pool)


def clear_pool(pool: Path) -> None:
    """Deletes the files of a `share_storage` pool that nothing else links to."""
    for pooled in pool.iterdir():
        with suppress(FileNotFoundError):
            if pooled.stat().st_nlink == 1:
                pooled.unlink()


def keep_private(folder: Path) -> bool:
    """Closes a folder of the user's own to others, and returns whether it was open to them.

    The folder's group keeps its access where that was meant: the folder has the setgid bit, or belongs to another group
    than the user's own.
    """
    status = folder.stat()
    if os.name != "posix" or status.st_uid != os.geteuid():
        return False

    is_shared = status.st_mode & stat.S_ISGID or status.st_gid != os.getegid()
    excess = status.st_mode & (stat.S_IRWXO if is_shared else stat.S_IRWXO | stat.S_IRWXG)
    if not excess:
        return False
    with suppress(OSError):  # some file systems have no modes
        folder.chmod(stat.S_IMODE(status.st_mode) & ~excess)
    return folder.stat().st_mode != status.st_mode


def sync_file(path: Path) -> None:
    """Waits until a file's content is on the disk."""
    # Not every system flushes a file that is open only for reading.
    with path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Waits until the names in a folder are on the disk. It does nothing on a system that cannot open a folder."""
    with suppress(PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def partial_name(path: Path) -> Path:
    """The hidden path beside `path` under which it is written until it is complete."""
    return path.with_name(f".{path.name}.partial")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, which is renamed to `path` once it is complete and on disk.

    If the block fails, `path` is left as it was. What replaces a file gets that file's mode, owner and group, and until
    then only its writer can read it.
    """
    partial = partial_name(path)
    replaced = path.stat() if path.exists() else None
    try:
        if path.is_file():
            partial.unlink(missing_ok=True)  # a killed writer's may be wider
            partial.touch(mode=0o600)
        yield partial
        written_files = files_under(partial) if partial.is_dir() else [partial]
        for written in written_files:
            sync_file(written)
        if replaced:
            _give_access_of(replaced, partial)
            if partial.is_dir():
                path.rmdir()  # not every system renames onto an empty folder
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
        partial.mkdir(mode=0o700 if folder.exists() else 0o777, parents=True)
        yield partial


def _give_access_of(replaced: os.stat_result, path: Path) -> None:
    """Gives the path the mode, the group and, where the user may, the owner of what it replaces."""
    if os.name != "posix":
        return
    with suppress(OSError):  # a user can give a file only to a group of their own
        os.chown(path, replaced.st_uid if os.geteuid() == 0 else -1, replaced.st_gid)

    mode = stat.S_IMODE(replaced.st_mode)
    if path.stat().st_gid != replaced.st_gid:
        mode &= ~stat.S_IRWXG  # those rights were another group's
    with suppress(OSError):  # some file systems have no modes
        path.chmod(mode)
