"""Who can read the store, and what keeps commands from disturbing each other in it."""

import os
import stat
from pathlib import Path

import pytest

import gistline
from gistline_core.errors import InputError
from gistline_core.files import atomic_directory, atomic_file, partial_name
from gistline_core.home import home, zenml_folder
from gistline_core.inference.engines.cache import engine_cache
from gistline_core.relocation import kept_in_place
from gistline_core.user_cache import cache_folder

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
ANOTHER_ID = 4321


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("ZENML_CONFIG_PATH", str(tmp_path / "store"))
    return tmp_path / "store"


def test_the_store_and_the_caches_are_their_owners_alone(champion):
    gistline.load("orders")
    assert mode_of(zenml_folder()) == 0o700
    assert mode_of(engine_cache()) == 0o700
    assert mode_of(cache_folder("downloads")) == 0o700


@pytest.mark.parametrize(
    ("before", "group", "after"),
    [
        (0o755, -1, 0o700),
        (0o775, -1, 0o700),
        (0o2775, -1, 0o2770),
        pytest.param(0o755, ANOTHER_ID, 0o750, marks=as_root),
    ],
)
def test_an_open_store_is_closed_to_all_but_a_group_that_was_chosen(store, before, group, after):
    store.mkdir()
    os.chown(store, -1, group)
    store.chmod(before)
    home()
    assert mode_of(store) == after


def test_in_a_public_folder_only_the_stores_parts_are_closed(store):
    store.mkdir()
    store.chmod(0o1777)
    home()
    assert mode_of(store) == 0o1777
    assert mode_of(store / "gistline") == 0o700
    assert mode_of(store / "local_stores") == 0o700


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
def test_a_replaced_file_keeps_its_mode_and_is_never_wider(tmp_path, mode):
    path = tmp_path / "answers.csv"
    path.touch(mode=mode)
    partial_name(path).touch(mode=0o644)
    with atomic_file(path) as partial:
        partial.write_text("new")
        assert mode_of(partial) == 0o600
    assert path.read_text() == "new"
    assert mode_of(path) == mode


@as_root
def test_a_replaced_folder_keeps_its_mode_owner_and_group(tmp_path):
    folder = tmp_path / "export"
    folder.mkdir(mode=0o750)
    os.chown(folder, ANOTHER_ID, ANOTHER_ID)
    with atomic_directory(folder) as partial:
        assert mode_of(partial) == 0o700
    assert mode_of(folder) == 0o750
    assert folder.stat().st_uid == ANOTHER_ID
    assert folder.stat().st_gid == ANOTHER_ID


def test_reading_creates_no_store(store, cli):
    assert cli("models", "list", "--json").json == []
    assert "No model is registered" in cli("models", "show", "orders").refusal
    assert not store.exists()


def test_a_store_in_use_under_a_path_that_cannot_be_seen_is_not_adopted(store, tmp_path, monkeypatch):
    """A renamed folder shares its locks with the first path, as a container's mount does."""
    with kept_in_place(home().parent):
        second = store.rename(tmp_path / "second")
        monkeypatch.setenv("ZENML_CONFIG_PATH", str(second))
        with pytest.raises(InputError, match="a run is using it there"):
            home()
        assert Path((second / "gistline/location").read_text()) == store
    home()
    assert Path((second / "gistline/location").read_text()) == second
