"""Keeps a command's output from replacing anything that the command was given, or any file of the store."""

import posixpath
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import fsspec
from fsspec.registry import known_implementations

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.readers import paths
from gistline_core.errors import InputError
from gistline_core.home import zenml_folder

_STORE_FOLDERS = ("gistline", "local_stores")
_COMPARISONS = "gistline/comparisons"


def named_inputs(data: DataSettings) -> list[str]:
    """The files and folders that the `data` settings name, with each local glob's matches."""
    names = [_canonical(name) for key in ("path", *SPLITS, "corrections") for name in data.files_of(key)]
    return [*names, *(match for name in names if paths.is_local(name) for match in paths.matching(name))]


def check_outside_store(output: str | Path) -> None:
    """Raises InputError if the output lies among the store's own files. Those of `models compare` are free."""
    address = _canonical(str(output))
    if paths.is_remote(address):
        return
    path, store = Path(address).resolve(), zenml_folder()
    is_inside = any(path.is_relative_to((store / name).resolve()) for name in _STORE_FOLDERS)
    if is_inside and not path.is_relative_to((store / _COMPARISONS).resolve()):
        raise InputError(f"{output} is inside the store at {store}, whose files must not change. Choose another place.")


def check_output(output: str, inputs: Iterable[str], is_earlier_output: Callable[[IO[bytes]], bool]) -> None:
    """Raises InputError if writing the output would replace one of the inputs, under any name, or change the store.

    An input may be a folder. Of the files in it, only one that `is_earlier_output` recognises may be replaced, so that
    a command that writes beside its data can be repeated.
    """
    check_outside_store(output)
    address = _canonical(output)
    places = [_canonical(name) for name in inputs if not name.startswith("hf:")]
    if any(_is_same_file(address, place) for place in places):
        raise InputError(f"--output {paths.shown(output)} is the input itself. Choose another name.")

    folder = next((place for place in places if _holds(place, address)), None)
    if folder is None:
        return
    with paths.explained(output), fsspec.open(address, expand=False) as file:
        if not is_earlier_output(file):
            raise InputError(
                f"--output {paths.shown(output)} would replace a file of {paths.shown(folder)}, which is an input. "
                "Choose another name."
            )


def _canonical(address: str) -> str:
    """The address as a plain path if it is on this machine, and else as the last URL of a chain such as `zip::URL`."""
    if paths.is_remote(address):
        address = address.rpartition("::")[2].removeprefix("file://").removeprefix("local://")
    return address if paths.is_remote(address) else posixpath.expanduser(address)


def _remote_key(url: str) -> str:
    """A form of a URL that is equal for its different spellings, such as `s3://` and `s3a://`."""
    protocol, _, path = url.partition("://")
    system = known_implementations.get(protocol, {}).get("class", protocol)
    return f"{system}:{posixpath.normpath(path.lstrip('/'))}"


def _is_same_file(first: str, second: str) -> bool:
    """Whether two addresses lead to one file, directly or through links."""
    if paths.is_remote(first) or paths.is_remote(second):
        return _remote_key(first) == _remote_key(second)
    return posixpath.exists(first) and posixpath.exists(second) and posixpath.samefile(first, second)


def _holds(folder: str, file: str) -> bool:
    """Whether the file exists, and lies in the folder or is what a link in the folder leads to."""
    if paths.is_remote(folder) or paths.is_remote(file):
        return _remote_key(file).startswith(f"{_remote_key(folder)}/") and paths.is_file(file)
    if not (posixpath.isdir(folder) and posixpath.isfile(file)):
        return False
    if Path(file).resolve().is_relative_to(Path(folder).resolve()):
        return True
    return any(_is_same_file(file, paths.join(folder, name)) for name in paths.names_in(folder))
