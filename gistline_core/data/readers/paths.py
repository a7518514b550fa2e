"""Local, remote and zipped paths, behind the same few calls.

Each path lies in one of fsspec's file systems. A zip file is a folder: `data.zip/train.csv` is a path like any other.
"""

import fnmatch
import glob
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.zip import ZipFileSystem
from fsspec.utils import glob_translate

from gistline_core.addresses import redacted, with_secrets, without_secrets
from gistline_core.data.readers.hub import download
from gistline_core.data.readers.limits import check_expansion
from gistline_core.errors import InputError, with_outline

FOLDER_DEPTH = 2
STALLED_SECONDS = 120
SAMPLES = Path(__file__).parents[1] / "samples"

_DISK = fsspec.filesystem("file", skip_instance_cache=True)  # Not the one that `file://` addresses get.
_ZIP_PATH = re.compile(r"(?P<zip>.*?\.zip(?:\?[^/]*)?)(?:/(?P<member>.*))?", re.IGNORECASE | re.DOTALL)
_HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX)")


def is_remote(path: str) -> bool:
    """Whether the path is a URL. `hf:ID` is neither remote nor local."""
    return "://" in path


def is_local(path: str) -> bool:
    """Whether the path is on this machine: neither a URL nor `hf:ID`."""
    return not is_remote(path) and not path.startswith("hf:")


def is_archive(path: str) -> bool:
    """Whether the path has the name of a zip file, and not of something inside one."""
    match = _ZIP_PATH.fullmatch(path)
    return match is not None and not match["member"]


def printable(text: str) -> str:
    """The text with an escape for each lone surrogate, such as a byte of a file name that is not valid UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def shown(path: str) -> str:
    """The path as it is printed and stored: without a URL's password and query, which may be secrets."""
    path = printable(path)
    if is_remote(path):
        return str(without_secrets(path))
    return path.replace(str(SAMPLES), "(built-in)")


def join(folder: str, name: str) -> str:
    """The path of a name inside a folder."""
    return f"{folder.rstrip('/')}/{name}"


def is_file(path: str) -> bool:
    """Whether the path is a file or a pipe. A zip file is a folder instead."""
    with explained(path):
        return _is_file_in(*_locate(path))


def is_folder(path: str) -> bool:
    """Whether the path is a folder, a zip file, or a folder inside one."""
    with explained(path):
        system, inner_path = _locate(path)
        is_whole_zip = isinstance(system, ZipFileSystem) and not inner_path
        return is_whole_zip or (not _is_web(inner_path) and bool(system.isdir(inner_path)))


def names_in(folder: str, depth: int | None = FOLDER_DEPTH) -> list[str]:
    """The files in a folder, down to `depth` levels (None for all), relative to it, sorted, without hidden ones."""
    with explained(folder):
        system, root = _locate(folder)
        if system is _DISK:
            names = _local_names(Path(folder), depth)
        else:
            # Zipping a folder adds a level, so a zip file is listed whole.
            files = system.find(root, None if isinstance(system, ZipFileSystem) else depth)
            names = [file.removeprefix(root).lstrip("/") for file in files]
    return sorted(name for name in names if not _HIDDEN.search(name))


def matching(pattern: str) -> list[str]:
    """The paths that a glob matches, sorted and spelt as the glob is. Empty for a path that is no glob."""
    if not re.search(r"[*?\[]", pattern) or _is_web(pattern):
        return []
    with explained(pattern):
        system, inner_pattern = _locate(pattern)
        if system is _DISK:  # fsspec would follow no links, and match hidden files.
            return _local_matches(pattern)
        if isinstance(system, ZipFileSystem):  # Here a * also reaches into folders, as the listing does.
            members = fnmatch.filter(system.find(""), inner_pattern)
            return [pattern.removesuffix(inner_pattern) + member for member in members]
        return [system.unstrip_protocol(path) for path in sorted(system.glob(inner_pattern))]


@contextmanager
def local_copy(path: str) -> Iterator[Path]:
    """A file on this disk with the path's content. Unlike a download or a pipe, it can be read more than once."""
    with explained(path):
        system, inner_path = _locate(path)
    with _on_disk(path, system, inner_path) as copy:
        yield copy


def first_bytes(path: str, count: int) -> bytes | None:
    """The start of a file, unpacked if it is gzipped. None for a pipe, or a file that cannot be read."""
    with suppress(InputError), explained(path):
        system, inner_path = _locate(path)
        if system is not _DISK or Path(path).is_file():
            with system.open(inner_path, "rb", compression="infer") as file:
                return bytes(file.read(count))
    return None


def forget_zips() -> None:
    """Drops the open zip files, so that one that has changed is read anew."""
    _open_zip.cache_clear()


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turns any failure of a file system into an `InputError` that names the path, without its secrets.

    The library's own error is not chained, since ZenML would store it with the whole address.
    """
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        problem = "was not found, or its server did not answer" if is_remote(path) else "does not exist"
        missing = InputError(f"{shown(path)} {problem}.\nCheck the path.")
        raise with_outline(missing, f"A file {problem}.", shown(path)) from None
    except Exception as error:  # Each file system has errors of its own.
        cause = redacted(str(error), path) or type(error).__name__
        refused = InputError(f"Cannot open {shown(path)}: {cause}\nCheck the path and your access.")
        raise with_outline(refused, f"A file cannot be opened ({type(error).__name__}).", shown(path)) from None


def file_system(address: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system of a remote address, opened with the address's secrets, and the path within it."""
    options = _web_options() if _is_web(address) else {}
    system, inner_path = fsspec.url_to_fs(with_secrets(address), **options)
    return system, inner_path


def _locate(path: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system that holds the path, and the path within it. A zip file is a file system."""
    match = _ZIP_PATH.fullmatch(path)
    zip_system = _open_zip(match["zip"]) if match else None
    if match and zip_system is not None:
        return zip_system, (match["member"] or "").strip("/")
    return _locate_outside_zips(path)


def _locate_outside_zips(path: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if not is_remote(path):  # Not parsed as a URL: a local name may hold `::`.
        return _DISK, str(Path(path).absolute())
    return file_system(path)


@lru_cache(maxsize=8)
def _open_zip(path: str) -> ZipFileSystem | None:
    """The zip file's file system, or None where the path is no file.

    It is kept, or a chained address such as `zip://inner::outer` would fetch and index the zip for each member.
    """
    with explained(path):
        system, inner_path = _locate_outside_zips(path)
        if not _is_file_in(system, inner_path):
            return None
        with _on_disk(path, system, inner_path) as copy:
            zip_system = ZipFileSystem(copy.open("rb"))  # An open file outlives its name.
            members = zip_system.zip.infolist()
            check_expansion(shown(path), copy.stat().st_size, sum(member.file_size for member in members))
    for member in members:  # Some Windows tools write backslashes.
        member.filename = member.filename.replace("\\", "/")
        zip_system.zip.NameToInfo[member.filename] = member
    return zip_system


def _is_file_in(system: fsspec.AbstractFileSystem, inner_path: str) -> bool:
    if _is_web(inner_path):  # Only the download can tell.
        return True
    if system is _DISK:  # A pipe counts too.
        return Path(inner_path).exists() and not Path(inner_path).is_dir()
    return bool(system.isfile(inner_path))


@contextmanager
def _on_disk(path: str, system: fsspec.AbstractFileSystem, inner_path: str) -> Iterator[Path]:
    """The file itself, the Hub's cached copy of it, or a temporary copy."""
    if system is _DISK and Path(path).is_file():
        yield Path(path)
    elif path.startswith("hf://datasets/") and not isinstance(system, ZipFileSystem):
        yield download(path)
    else:
        # A zip file stays open after the block, and not every system can delete an open file.
        with tempfile.TemporaryDirectory(prefix="gistline-", ignore_cleanup_errors=True) as folder:
            copy = Path(folder) / "copy"
            open_original = open if system is _DISK else system.open  # fsspec cannot open a pipe.
            with explained(path), open_original(inner_path, "rb") as original, copy.open("wb") as file:
                shutil.copyfileobj(original, file)
            yield copy


def _local_names(folder: Path, depth: int | None) -> list[str]:
    """The files down to `depth` levels. A link to a folder is followed, unless it leads back to what is listed."""
    root = folder.resolve()
    seen = set(root.parents)
    names: list[str] = []
    pending = deque([Path()])
    while pending:
        relative = pending.popleft()
        real = (root / relative).resolve()
        if real in seen:
            continue
        seen.add(real)
        for entry in sorted(os.scandir(real), key=lambda entry: entry.name):
            name = relative / entry.name
            if not (real / entry.name).is_dir():
                names.append(name.as_posix())
            elif len(name.parts) == depth or _HIDDEN.match(entry.name) or not os.access(entry, os.R_OK):
                continue
            elif entry.is_symlink():  # Links come last, so that a folder goes by its own name.
                pending.append(name)
            else:
                pending.appendleft(name)
    return names


def _local_matches(pattern: str) -> list[str]:
    """The paths that a glob matches, with one name for each file. Python's own `**` follows links in circles."""
    if "**" in pattern:
        before, _, after = pattern.partition("**")
        folder_pattern = before[: before.rfind("/") + 1]
        fits = re.compile(glob_translate(f"{before.removeprefix(folder_pattern)}**{after}")).fullmatch
        folders = glob.glob(folder_pattern) if folder_pattern else [""]  # noqa: PTH207
        matches = [folder + name for folder in folders for name in names_in(folder or ".", None) if fits(name)]
    else:
        matches = glob.glob(pattern)  # noqa: PTH207
    return sorted({os.path.realpath(path): path for path in sorted(matches, reverse=True)}.values())


def _is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def _web_options() -> dict[str, Any]:
    """fsspec's options for a download that streams, even from a server without range requests.

    aiohttp by itself ignores proxies, and gives up after five minutes.
    """
    from aiohttp import ClientTimeout

    timeout = ClientTimeout(total=None, sock_connect=STALLED_SECONDS, sock_read=STALLED_SECONDS)
    return {"block_size": 0, "client_kwargs": {"trust_env": True, "timeout": timeout}}
