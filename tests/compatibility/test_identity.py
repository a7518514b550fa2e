"""The hashes that format 1 gave. A checkpoint, a rollback ban or a half-written prediction is found by them."""

import importlib
import pkgutil
from pathlib import Path

import pytest

from gistline.launch.stack import connected
from gistline_core.config import TrainSettings
from gistline_core.files import hash_folder, hash_values
from gistline_core.hashed_settings import identity
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.models.folder import package
from gistline_core.models.pins import ModelPin
from gistline_core.moved import MOVED
from gistline_core.training.epochs import with_epochs
from gistline_core.training.job import Job

SUMMARIES = {"task": "summarize", "prefix": "summarize: ", "max_source_length": 512, "max_target_length": 128}
MANIFEST = Manifest(**SUMMARIES, base_model="t5", base_revision="0", decoding=Decoding(no_repeat_ngram_size=3))


class LaterSettings(TrainSettings):
    added_later: int = 0


def checkpoint_identity(settings):
    places = dict.fromkeys(("base_folder", "splits", "tokenized", "checkpoint_root"), ".")
    return Job(**places, inputs_fingerprint="rows", manifest=MANIFEST, settings=settings).identity


def test_checkpoints():
    assert checkpoint_identity(TrainSettings()) == "f1bfada0b02b3cc2"
    assert checkpoint_identity(TrainSettings(learning_rate=1e-3, lora={"r": 8})) == "9617f6c979ade48d"


def test_epochs_that_are_left_to_the_data_find_the_same_checkpoint():
    settings = with_epochs(TrainSettings(num_train_epochs=None), {"train": range(100)})
    assert checkpoint_identity(settings) == "f1bfada0b02b3cc2"


def test_a_later_setting_counts_only_when_it_is_changed():
    assert checkpoint_identity(LaterSettings()) == "f1bfada0b02b3cc2"
    assert checkpoint_identity(LaterSettings(added_later=1)) != "f1bfada0b02b3cc2"


def test_models(tmp_path):
    MANIFEST.write(Path())
    Path("generation_config.json").write_text('{"eos_token_id": 1}')
    packaged = package(Path(), Decoding(num_beams=2, long_inputs="chunk"), tmp_path)
    assert hash_folder(packaged.path) == "2d635b1f6bb7181fe5627e4bd168bb17"
    pin = ModelPin(origin="hub", name="t5", revision="0", manifest=MANIFEST)
    assert pin.fingerprint == "288a601bd8a1dfef4eab384541c86c24"
    assert hash_values("0", identity(MANIFEST), "texts") == "83607a534c54deee3bb0aebe043013fc"


@pytest.mark.parametrize("module", MOVED)
def test_every_moved_path_leads_somewhere(module):
    with connected():
        for place in MOVED[module]:
            assert getattr(importlib.import_module(module), place.partition(":")[2]) is pkgutil.resolve_name(place)
