"""Files are handled without what only Unix allows. These tests impose other systems' rules, and do not run on those."""

import fcntl
import os
from pathlib import Path

import pytest

from gistline_core.files import atomic_directory, atomic_file, sync_folder


def test_a_file_is_flushed_through_a_handle_that_can_write(monkeypatch):
    modes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: modes.append(fcntl.fcntl(descriptor, fcntl.F_GETFL)))
    with atomic_file(Path("new")) as partial:
        partial.write_text("text")
    assert [mode & os.O_ACCMODE for mode in modes] == [os.O_RDWR]


def test_an_empty_folder_is_filled_without_a_rename_onto_it(monkeypatch):
    def replace(source, target):
        assert not target.exists()
        source.rename(target)

    monkeypatch.setattr(Path, "replace", replace)
    Path("export").mkdir()
    with atomic_directory(Path("export")) as partial:
        (partial / "new").touch()
    assert list(Path("export").iterdir()) == [Path("export/new")]


def test_a_folder_that_holds_files_is_not_replaced():
    Path("export").mkdir()
    Path("export/old").touch()
    with pytest.raises(OSError, match="not empty"), atomic_directory(Path("export")) as partial:
        (partial / "new").touch()
    assert list(Path("export").iterdir()) == [Path("export/old")]


def test_a_folder_that_cannot_be_opened_is_not_flushed(monkeypatch):
    def refuse(*_):
        raise PermissionError

    flushed = []
    monkeypatch.setattr(os, "fsync", flushed.append)
    sync_folder(Path())
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        sync_folder(Path())
    assert len(flushed) == 1
