"""SIGTERM at each moment of a training: what the message promises is what the next run does."""

import os
import signal
from itertools import count

import pytest

from gistline_core.errors import Stopped
from gistline_core.training import fit, trainer

# An epoch has 6 steps, so the validations fall within one, and the last step too.
VALIDATED = {"max_steps": 7, "eval_strategy": "steps", "eval_steps": 4, "load_best_model_at_end": True, "dropout": 0.2}
# The function during which the signal comes, its call's number, the message, and the step to resume from.
MOMENTS = {
    "while the model loads": (fit, "load_for_training", 1, "starts from the beginning", None),
    "in the step before a validation": (trainer.Trainer, "_clip_grad_norm", 4, "goes on from step 4", 4),
    "inside a checkpoint's write": (trainer, "save_file", 1, "goes on from step 4", 4),
    "in the first validation": (fit, "validate", 1, "goes on from step 4", 4),
    "in the last validation": (fit, "validate", 2, "goes on from step 7", 7),
    "while the weights are saved": (fit, "remember_rows", 1, "takes up its finished weights", None),
}


@pytest.fixture
def stopped(trained, monkeypatch):
    """Trains a job that gets SIGTERM as a call of a function begins, and returns the message."""

    def train(job, owner, function, call):
        original, calls = getattr(owner, function), count(1)

        def signalling(*arguments, **options):
            if next(calls) == call:
                os.kill(os.getpid(), signal.SIGTERM)
            return original(*arguments, **options)

        with monkeypatch.context() as patch, pytest.raises(Stopped) as raised:
            patch.setattr(owner, function, signalling)
            trained(job)
        return str(raised.value)

    return train


def test_the_next_run_does_what_the_message_says_and_ends_as_an_unbroken_one(trained, make_job, stopped):
    unbroken = trained(**VALIDATED)
    assert [step for step, _ in unbroken.record.curve("eval_loss")] == [4, 7]
    for moment, (*call, message, step) in MOMENTS.items():
        job = make_job(**VALIDATED)
        assert message in stopped(job, *call), moment
        resumed = trained(job)
        assert resumed.record.resumed_from_step == step, moment
        assert resumed.distance(unbroken) == 0, moment
        assert resumed.record.history == unbroken.record.history, moment


def test_a_validation_that_is_made_up_can_stop_the_training_early(trained, make_job, stopped):
    # At this learning rate no weight changes, so the second validation is no better than the first.
    job = make_job(**VALIDATED | {"eval_steps": 2, "early_stopping_patience": 1, "learning_rate": 1e-30})
    assert "goes on from step 4" in stopped(job, fit, "validate", 2)
    record = trained(job).record
    assert record.steps == 4
    assert record.stopped_early
    assert record.best_step == 2


def test_a_named_checkpoint_is_not_said_to_give_way_to_a_newer_one(make_job, stopped):
    first = make_job()
    stopped(first, trainer.Trainer, "_clip_grad_norm", 2)
    second = make_job(resume_from_checkpoint=str(first.workdir / "checkpoint-2"))
    assert "Leave that key out to go on from step 3" in stopped(second, trainer.Trainer, "_clip_grad_norm", 1)
