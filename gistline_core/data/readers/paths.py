"""Local and remote paths, behind the same few calls."""

import fnmatch
import glob
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import fsspec

from gistline_core.data.readers.archives import Archive, split_at_archive
from gistline_core.data.readers.hub import download
from gistline_core.errors import InputError

FOLDER_DEPTH, DEEPEST = 2, 6
STALLED_SECONDS = 120
SAMPLES = Path(__file__).parents[1] / "samples"


def is_remote(path: str) -> bool:
    return "://" in path


def is_local(path: str) -> bool:
    return not is_remote(path) and not path.startswith("hf:")


def shown(path: str) -> str:
    """The path as it is printed and stored: a URL's password and query may be secrets."""
    path = path.encode(errors="replace").decode()  # A file name need not be valid Unicode.
    return (
        re.sub(r"(?<=://)[^/]*@|(?<=\.zip)\?[^/]*(?=/[^/]*$)|\?.*", "", path)
        if is_remote(path)
        else path.replace(str(SAMPLES), "(built-in)")
    )


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def is_file(path: str) -> bool:
    with explained(path):
        if inside := _in_archive(path):
            return inside[1] in inside[0].files
        return _is_plain_file(path)


def is_folder(path: str) -> bool:
    with explained(path):
        if inside := _in_archive(path):
            return not inside[1] or bool(inside[0].names_in(inside[1]))
        if not is_remote(path):
            return Path(path).is_dir()
        system, inner = fsspec.url_to_fs(path)
        return not _is_web(path) and bool(system.isdir(inner))


def names_in(folder: str, depth: int | None = FOLDER_DEPTH) -> list[str]:
    """The files in a folder and its subfolders, relative to it, without hidden ones."""
    with explained(folder):
        if inside := _in_archive(folder):
            names = inside[0].names_in(inside[1])
        elif is_remote(folder):
            system, inner = fsspec.url_to_fs(folder)
            names = [path.removeprefix(inner).lstrip("/") for path in system.find(inner, depth)]
        else:
            levels = range(1, (depth or DEEPEST) + 1)  # `rglob` would not follow a link to a folder
            found = [
                *Path(folder).iterdir(),
                *(path for level in levels[:-1] for path in Path(folder).glob("*/" * level + "*")),
            ]
            names = [path.relative_to(folder).as_posix() for path in found if not path.is_dir()]
    return sorted(name for name in names if not re.search(r"(^|/)(\.|~\$|__MACOSX)", name))


def matching(pattern: str) -> list[str]:
    """The files that a glob names."""
    if not re.search(r"[*?\[]", pattern) or _is_web(pattern):
        return []
    with explained(pattern):
        if inside := _in_archive(pattern):
            return [
                pattern.removesuffix(inside[1]) + name for name in fnmatch.filter(sorted(inside[0].files), inside[1])
            ]
        if not is_remote(pattern):
            return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        system, inner = fsspec.url_to_fs(pattern)
        return [system.unstrip_protocol(path) for path in sorted(system.glob(inner))]


@contextmanager
def local_copy(path: str) -> Iterator[Path]:
    """A file on this disk that can be read more than once, which a download or a pipe cannot."""
    if inside := _in_archive(path):
        with _copied(path, lambda: inside[0].zip.open(inside[0].files[inside[1]])) as copy:
            yield copy
    else:
        with _fetched(path) as copy:
            yield copy


@contextmanager
def _fetched(path: str) -> Iterator[Path]:
    if path.startswith("hf://datasets/"):
        yield download(path)
    elif not is_remote(path) and Path(path).is_file():
        yield Path(path)
    else:
        with _copied(path, lambda: fsspec.open(path, **_web_options() if _is_web(path) else {})) as copy:
            yield copy


@contextmanager
def _copied(path: str, open_original: Callable[[], Any]) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="gistline-") as copy:
        with explained(path), open_original() as original:
            shutil.copyfileobj(original, copy)
        copy.flush()
        yield Path(copy.name)


def _is_plain_file(path: str) -> bool:
    if not is_remote(path):
        return Path(path).exists() and not Path(path).is_dir()
    system, inner = fsspec.url_to_fs(path)
    return _is_web(path) or bool(system.isfile(inner))


def _in_archive(path: str) -> tuple[Archive, str] | None:
    parts = split_at_archive(path)
    archive = parts and open_archive(parts[0])
    return (archive, parts[1]) if parts and archive else None


@lru_cache(maxsize=8)
def open_archive(path: str) -> Archive | None:
    """Kept open: its index would otherwise be read again for each of its files. An open file outlives its name."""
    with explained(path):
        if not _is_plain_file(path):
            return None
        with _fetched(path) as copy:
            return Archive(shown(path), copy)


def _web_options() -> dict[str, Any]:
    """Streams, even without range requests. aiohttp by itself ignores proxies, and gives up after five minutes."""
    from aiohttp import ClientTimeout

    timeout = ClientTimeout(total=None, sock_connect=STALLED_SECONDS, sock_read=STALLED_SECONDS)
    return {"block_size": 0, "client_kwargs": {"trust_env": True, "timeout": timeout}}


def _is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


@contextmanager
def explained(path: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        what = "was not found, or its server did not answer" if is_remote(path) else "does not exist"
        raise InputError(f"{shown(path)} {what}.\nCheck the path.") from error
    except Exception as error:  # Each file system has errors of its own.
        cause = str(error).replace(path, shown(path)) or type(error).__name__
        raise InputError(f"Cannot open {shown(path)}: {cause}\nCheck the path and your access.") from error
