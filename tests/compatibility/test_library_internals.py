"""Each fails when a library stops calling, or stops offering, a private part that an adapter relies on."""

import inspect
from pathlib import Path

import accelerate
import mlflow
import pytest
import torch
import transformers

from gistline_core.home import home
from gistline_core.registry.mlflow_internals import keep_artifacts_in, tracking_at, upgrade_schema
from gistline_core.training.padding_free.torch_internals import sampled_product
from gistline_core.training.trainer import Trainer


@pytest.mark.parametrize(
    "hook", ["_get_train_sampler", "_load_from_checkpoint", "_load_optimizer_and_scheduler", "_save_checkpoint"]
)
def test_transformers_calls_the_hooks_that_we_override(hook):
    assert f"self.{hook}" in inspect.getsource(transformers.Trainer)


def test_accelerate_leaves_a_marked_model_unwrapped():
    assert "_is_accelerate_prepared" in inspect.getsource(accelerate.Accelerator.prepare_model)


def test_transformers_saves_the_generators_and_keeps_to_one_gpu(tmp_path):
    arguments = transformers.TrainingArguments(str(tmp_path), use_cpu=True)
    Trainer.save_generators(transformers.Trainer(torch.nn.Linear(1, 1), arguments), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"rng_state.pth"}
    arguments._n_gpu = 1
    assert arguments.n_gpu == 1


def test_torch_samples_a_product():
    left, right = torch.randn(2, 4), torch.randn(3, 4)
    rows, columns = torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1])
    sampled = sampled_product(left, right, rows, columns, torch.tensor([0, 2, 3]))
    torch.testing.assert_close(sampled, (left @ right.T)[rows, columns])


def test_mlflow_follows_our_address_and_artifact_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("_MLFLOW_SERVER_ARTIFACT_ROOT", raising=False)
    keep_artifacts_in(tmp_path / "artifacts")
    with tracking_at(uri := f"sqlite:///{tmp_path}/mlflow.db"):
        assert mlflow.get_tracking_uri() == uri
        assert mlflow.MlflowClient().get_experiment("0").artifact_location.startswith(str(tmp_path / "artifacts"))
    revisions = []
    upgrade_schema(uri, revisions.append)
    assert [bool(revision) for revision in revisions] == [True]


def test_zenml_says_that_its_store_is_open(champion):
    from steps.runtime.zenml_internals import store_is_open

    assert store_is_open()


def test_zenml_runs_our_cleanup_after_it_has_stored_the_outputs(champion):
    assert Path(champion.report).is_file()
    assert not list(home("scratch").glob(f"{champion.run_id}*"))
