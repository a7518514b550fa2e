import tempfile
from pathlib import Path

import pytest
from safetensors.torch import load_file

from gistline_core.config import DataSettings, TrainSettings
from gistline_core.data.loading import load_splits
from gistline_core.inference.device import Device
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Manifest
from gistline_core.tasks import TASKS
from gistline_core.tasks.tokenization import tokenize
from gistline_core.training.job import Job
from gistline_core.training.run import train


@pytest.fixture
def new_folder(tmp_path):
    return lambda: Path(tempfile.mkdtemp(dir=tmp_path))


@pytest.fixture
def make_job(tiny_model, orders, new_folder):
    """A job on 21 rows, so that an epoch ends with a short batch. Other keywords are `train` settings."""

    def make(kind="t5", dropout=None, random_init=False, device="cpu", **settings):
        task, base = "mlm" if kind == "bert" else "summarize", tiny_model(kind)
        splits, _ = load_splits(DataSettings(path=str(orders), max_train_rows=21), TASKS[task].columns, new_folder())
        lengths = {"max_source_length": 64, "max_target_length": 24}
        lengths["prompt_template"] = family_of(base).prompt_template_for(("en", "de"))
        manifest = Manifest(task=task, prefix="", base_model=kind, base_revision="0", **lengths)
        tokenized, _ = tokenize(splits, base, manifest, new_folder())
        defaults = {
            "num_train_epochs": 3,
            "max_steps": 6,
            "per_device_train_batch_size": 4,
            "eval_strategy": "no",
            "logging_steps": 1,
        }
        return Job(
            base_folder=base,
            splits=splits.path,
            tokenized=tokenized.path,
            inputs_fingerprint=kind,
            manifest=manifest,
            settings=TrainSettings(**defaults | {"learning_rate": 0.01, "precision": "fp32"} | settings),
            dropout=dropout,
            random_init=random_init,
            device=Device(device),
            processes=settings.get("processes", 1),
            checkpoint_root=new_folder(),
        )

    return make


class Trained:
    def __init__(self, job, folder):
        self.job, self.folder, self.record = job, folder, train(job, folder)
        self.weights = load_file(folder / "model.safetensors")

    def distance(self, other):
        """The largest difference in any weight, from another training or a model folder."""
        theirs = other.weights if isinstance(other, Trained) else load_file(other / "model.safetensors")
        return max((weight - theirs[name]).abs().max().item() for name, weight in self.weights.items())

    def curve(self, name):
        return [value for _, value in self.record.curve(name)]


@pytest.fixture
def trained(make_job, new_folder):
    """Trains a job, or one made from the keywords."""
    return lambda job=None, **options: Trained(job or make_job(**options), new_folder())
