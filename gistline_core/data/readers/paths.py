"""Local and remote paths, behind the same few calls."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from gistline_core.data.readers.hub import download
from gistline_core.errors import InputError

FOLDER_DEPTH = 2
STALLED_SECONDS = 120
SAMPLES = Path(__file__).parents[1] / "samples"


def is_remote(path: str) -> bool:
    return "://" in path


def is_local(path: str) -> bool:
    return not is_remote(path) and not path.startswith("hf:")


def shown(path: str) -> str:
    """The path as it is printed and stored: a URL's password and query may be secrets."""
    path = path.encode(errors="replace").decode()  # A file name need not be valid Unicode.
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", path) if is_remote(path) else path.replace(str(SAMPLES), "(built-in)")


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def is_file(path: str) -> bool:
    with _explained(path):
        if not is_remote(path):
            return Path(path).exists() and not Path(path).is_dir()
        system, inner = fsspec.url_to_fs(path)
        return _is_web(path) or bool(system.isfile(inner))


def is_folder(path: str) -> bool:
    with _explained(path):
        if not is_remote(path):
            return Path(path).is_dir()
        system, inner = fsspec.url_to_fs(path)
        return not _is_web(path) and bool(system.isdir(inner))


def names_in(folder: str) -> list[str]:
    """The files in a folder and its direct subfolders, relative to it, without hidden ones."""
    with _explained(folder):
        if is_remote(folder):
            system, inner = fsspec.url_to_fs(folder)
            names = [path.removeprefix(inner).lstrip("/") for path in system.find(inner, FOLDER_DEPTH)]
        else:
            paths = [*Path(folder).iterdir(), *Path(folder).glob("*/*")]
            names = [path.relative_to(folder).as_posix() for path in paths if not path.is_dir()]
    return sorted(name for name in names if not re.search(r"(^|/)(\.|~\$|__MACOSX)", name))


@contextmanager
def local_copy(path: str) -> Iterator[Path]:
    """A file on this disk that can be read more than once, which a download or a pipe cannot."""
    if path.startswith("hf://datasets/"):
        yield download(path)
    elif not is_remote(path) and Path(path).is_file():
        yield Path(path)
    else:
        with tempfile.NamedTemporaryFile(prefix="gistline-") as copy:
            with _explained(path), fsspec.open(path, **_web_options() if _is_web(path) else {}) as original:
                shutil.copyfileobj(original, copy)
            copy.flush()
            yield Path(copy.name)


def _web_options() -> dict[str, Any]:
    """Streams, even without range requests. aiohttp by itself ignores proxies, and gives up after five minutes."""
    from aiohttp import ClientTimeout

    timeout = ClientTimeout(total=None, sock_connect=STALLED_SECONDS, sock_read=STALLED_SECONDS)
    return {"block_size": 0, "client_kwargs": {"trust_env": True, "timeout": timeout}}


def _is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        what = "was not found, or its server did not answer" if is_remote(path) else "does not exist"
        raise InputError(f"{shown(path)} {what}.\nCheck the path.") from error
    except Exception as error:  # Each file system has errors of its own.
        cause = str(error).replace(path, shown(path)) or type(error).__name__
        raise InputError(f"Cannot open {shown(path)}: {cause}\nCheck the path and your access.") from error
