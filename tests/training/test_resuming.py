import gc
import json
import multiprocessing
import os
import shutil
import signal
import threading
import time

import fsspec
import psutil
import pytest
import torch

from gistline_core.errors import GistlineError, InputError, OutOfMemory, Stopped, TrainingError
from gistline_core.inference.device import Device
from gistline_core.training import oom_kills, trainer
from gistline_core.training.checkpoints.mirror import Mirror
from gistline_core.training.infrastructure import Infrastructure
from gistline_core.training.objective import Objective
from gistline_core.training.run import discard, train

RECIPES = {
    "adamw": {"precision": "fp32"},
    "bf16": {"precision": "bf16"},
    "decoder-only, with lora": {"kind": "llama", "lora": {"r": 4}},
    "multilingual": {"kind": "nllb"},
    "bart": {"kind": "bart"},
    "adafactor": {"optim": "adafactor", "learning_rate": None},
    "lora on the stock pass": {"lora": {"r": 4, "dropout": 0.1}, "fast_path": False},
    "masked": {"kind": "bert", "per_device_train_batch_size": 2, "gradient_accumulation_steps": 2},
}
# The function that is running when the kill comes, its call's number, and the step to resume from.
MOMENTS = {
    "within an epoch": (trainer.Trainer, "_clip_grad_norm", 6, 4),
    "just after an epoch": (trainer.Trainer, "_clip_grad_norm", 7, 6),
    "inside a checkpoint's write": (trainer, "save_file", 4, 6),
}


def killed(job, folder, owner, function, call):
    """Trains in a forked process, which gets SIGKILL when that call returns."""

    def doomed():
        gc.disable()  # a collection would copy all of the parent's memory
        original, calls = getattr(owner, function), iter(range(1, 1000))

        def counting(*arguments):
            result = original(*arguments)
            if next(calls) == call:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        setattr(owner, function, counting)
        train(job, folder)

    process = multiprocessing.get_context("fork").Process(target=doomed)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    return job


@pytest.fixture
def interrupted(make_job, new_folder):
    """A job with checkpoints at steps 2 and 4."""
    return killed(make_job(save_steps=2), new_folder(), trainer.Trainer, "_clip_grad_norm", 5)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_killed_training_ends_with_the_weights_of_an_unbroken_one(trained, make_job, new_folder, recipe):
    settings = {"max_steps": 10, "save_steps": 2, "dropout": 0.2} | RECIPES[recipe]
    unbroken = trained(**settings)
    for *moment, step in MOMENTS.values():
        resumed = trained(killed(make_job(**settings), new_folder(), *moment))
        assert resumed.record.resumed_from_step == step
        assert resumed.distance(unbroken) == 0
        assert resumed.curve("loss") == unbroken.curve("loss")


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 10)])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(trained, interrupted, damage):
    damage(interrupted.workdir / "checkpoint-4" / "optimizer.pt")
    resumed = trained(interrupted)
    assert resumed.record.resumed_from_step == 2
    assert resumed.distance(trained()) == 0


def test_other_data_or_settings_never_take_up_a_checkpoint(trained, make_job, interrupted):
    same_place = {"checkpoint_root": interrupted.checkpoint_root}
    for other in (make_job(learning_rate=0.02), make_job().model_copy(update={"inputs_fingerprint": "other"})):
        assert trained(other.model_copy(update=same_place)).record.resumed_from_step is None


def test_a_checkpoint_outlasts_a_change_of_code_with_a_warning(trained, interrupted, caplog):
    assert trained(interrupted.model_copy(update={"code": "newer"})).record.resumed_from_step == 4
    assert "has changed since" in caplog.text


def test_a_checkpoint_of_a_newer_format_is_refused_and_kept(trained, interrupted):
    contents = interrupted.workdir / "checkpoint-4" / "checkpoint.json"
    contents.write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="stored in format 99"):
        trained(interrupted)
    assert contents.is_file()


def test_a_named_checkpoint(trained, interrupted):
    named = {"resume_from_checkpoint": str(interrupted.workdir / "checkpoint-2")}
    assert trained(**named).record.resumed_from_step == 2
    with pytest.raises(InputError, match="other data or settings"):
        trained(seed=1, **named)


def test_finished_weights_wait_until_they_are_stored(trained):
    first = trained()
    assert trained(first.job).record == first.record
    discard(first.job.workdir)
    assert not first.job.workdir.exists()
    assert (first.folder / "model.safetensors").is_file()


def terminated_at(step, monkeypatch):
    clip = trainer.Trainer._clip_grad_norm

    def signalling(self, model):
        if self.state.global_step + 1 == step:
            os.kill(os.getpid(), signal.SIGTERM)
        return clip(self, model)

    monkeypatch.setattr(trainer.Trainer, "_clip_grad_norm", signalling)


@pytest.mark.parametrize(("lost_file", "step"), [(None, 5), ("checkpoint.json", 4), ("optimizer.pt", 4)])
def test_after_sigterm_an_empty_host_goes_on_from_the_last_whole_upload(
    trained, make_job, new_folder, monkeypatch, lost_file, step
):
    settings, bucket = {"max_steps": 8, "save_steps": 2, "dropout": 0.2}, new_folder()

    def site():
        return Infrastructure(Mirror(lambda: fsspec.filesystem("file"), f"file://{bucket}"))

    with monkeypatch.context() as patch, pytest.raises(Stopped, match="from step 5"):
        terminated_at(5, patch)
        train(make_job(**settings), new_folder(), site())
    newest = {path.parent.name: path.parent for path in bucket.glob("*/*/checkpoint.json")}
    assert sorted(newest) == ["checkpoint-4", "checkpoint-5"]
    assert not list(bucket.glob(f"*/{oom_kills.ATTEMPT_FILE}"))  # it would pass for a kill
    if lost_file:
        (newest["checkpoint-5"] / lost_file).unlink()
    train(elsewhere := make_job(**settings), new_folder(), site())
    resumed = trained(elsewhere)
    assert resumed.record.resumed_from_step == step
    assert resumed.distance(trained(**settings)) == 0
    discard(elsewhere.workdir, site())
    assert not list(bucket.iterdir())


@pytest.mark.skipif(not oom_kills.oom_counters(), reason="needs Linux")
def test_after_a_kill_for_memory_the_next_try_has_a_smaller_micro_batch(trained, interrupted):
    attempt = oom_kills.killed_attempt(interrupted)
    attempt.oom_counters[0].kills -= 1
    (interrupted.workdir / oom_kills.ATTEMPT_FILE).write_text(attempt.model_dump_json())
    record = trained(interrupted).record
    assert record.micro_batch == 2
    assert record.resumed_from_step == 4
    assert record.steps == 6


def limit_memory(monkeypatch, rows):
    forward = Objective.forward

    def limited(self, **batch):
        if len(batch["labels"]) > rows:
            torch.empty(2**60, dtype=torch.uint8)
        return forward(self, **batch)

    monkeypatch.setattr(Objective, "forward", limited)


def test_out_of_memory_halves_the_micro_batch_at_the_same_effective_batch(trained, monkeypatch, caplog):
    settings = {"per_device_train_batch_size": 8, "dropout": 0.0, "extra": {"optim": "sgd"}}
    roomy = trained(**settings)
    limit_memory(monkeypatch, 2)
    cramped = trained(**settings)
    assert cramped.record.micro_batch == 2
    assert cramped.distance(roomy) < 1e-5
    assert "Going on with 2, at the same effective batch of 8" in caplog.text


def test_when_nothing_fits_the_failure_says_what_to_try(trained, monkeypatch):
    limit_memory(monkeypatch, 0)
    with pytest.raises(OutOfMemory, match="gradient_checkpointing"):
        trained()


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_fails_clearly_and_keeps_the_earlier_checkpoints(trained, interrupted, monkeypatch):
    every_step = interrupted.model_copy(update={"settings": interrupted.settings.model_copy(update={"save_steps": 1})})
    with monkeypatch.context() as patch, pytest.raises(GistlineError, match="is full"):
        patch.setattr(trainer, "save_file", lambda weights, _: torch.save(weights, "/dev/full"))
        trained(every_step)
    assert trained(interrupted).record.resumed_from_step == 4


@pytest.mark.slow
def test_two_processes_match_one_and_resume_after_a_worker_dies(trained, make_job):
    settings = {"max_steps": 60, "save_steps": 5, "dropout": 0.0, "extra": {"optim": "sgd"}, "max_grad_norm": 0}
    job = make_job(processes=2, per_device_train_batch_size=1, gradient_accumulation_steps=2, **settings)

    def kill_a_worker():
        deadline = time.monotonic() + 300
        while not list(job.workdir.glob("checkpoint-*")) and time.monotonic() < deadline:
            time.sleep(0.01)
        (torchrun,) = [child for child in psutil.Process().children() if "torch.distributed.run" in child.cmdline()]
        torchrun.children()[-1].kill()

    threading.Thread(target=kill_a_worker, daemon=True).start()
    with pytest.raises(TrainingError, match="A training process died"):
        trained(job)
    two, one = trained(job), trained(**settings)
    assert two.record.processes == 2
    assert two.record.resumed_from_step >= 5
    assert two.distance(one) < 1e-4 < 1e-2 < one.distance(job.base_folder)
    assert two.curve("loss") == pytest.approx(one.curve("loss"), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("sharding", ["none", "fsdp"])
def test_two_processes_train_a_model_that_drops_layers(trained, make_job, new_folder, sharding):
    job = make_job("nllb", processes=2, sharding=sharding, per_device_train_batch_size=1)
    base = shutil.copytree(job.base_folder, new_folder() / "base")
    layerdrop = {"encoder_layerdrop": 0.5, "decoder_layerdrop": 0.5}
    (base / "config.json").write_text(json.dumps(json.loads((base / "config.json").read_text()) | layerdrop))
    two = trained(job.model_copy(update={"base_folder": base}))
    assert two.record.steps == 6
    assert json.loads((two.folder / "config.json").read_text()).items() >= layerdrop.items()


def test_a_float32_checkpoint_goes_on_in_float32_where_there_is_bf16(trained, make_job, new_folder, monkeypatch):
    monkeypatch.setattr(Device, "has_bf16", False)
    unbroken = trained(precision="auto")
    job = killed(make_job(precision="auto", save_steps=2), new_folder(), trainer.Trainer, "_clip_grad_norm", 5)
    monkeypatch.setattr(Device, "has_bf16", True)
    resumed = trained(job)
    assert unbroken.record.precision == "fp32"
    assert resumed.record.precision == "fp32"
    assert resumed.distance(unbroken) == 0
    assert trained(precision="auto").record.precision == "bf16"
