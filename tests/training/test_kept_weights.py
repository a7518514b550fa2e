"""Which validation's weights are kept, also across an interruption."""

import json

import pytest

from gistline_core.errors import Stopped
from gistline_core.training import fit
from gistline_core.training.checkpoints.kept import KEPT_FILE, Validation
from gistline_core.training.checkpoints.local import CONTENTS_FILE

CHOOSING = {
    "max_steps": 9,
    "eval_strategy": "steps",
    "eval_steps": 1,
    "metric_for_best_model": "rougeL",
    "load_best_model_at_end": True,
    "early_stopping_patience": 3,
    "save_total_limit": 1,
}
# By step: the loss, the ROUGE-L of the odd and the even rows, and whether the summaries are unsupported.
RESULTS = {
    1: (3.0, [20, 20], False),
    2: (2.0, [40, 40], False),
    3: (2.1, [70, 14], False),  # the top score, by chance
    4: (1.8, [40, 40], True),
    5: (1.7, [30, 30], False),
}


@pytest.fixture
def interruptions(monkeypatch):
    """Makes the validations give `RESULTS`. That of a step in the returned set is interrupted, once."""
    steps = set()

    def validate(job, objective, savable, examples, step):
        if step in steps:
            steps.remove(step)
            raise Stopped("Stopped.")
        loss, scores, is_unsupported = RESULTS[step]
        statistics = {"rougeL": [[score, 1] for score in scores * 10], "unsupported": [[100 * is_unsupported, 1]] * 20}
        return Validation(step=step, scores={"loss": loss, "rougeL": sum(scores) / 2}, statistics=statistics)

    monkeypatch.setattr(fit, "validate", validate)
    return steps


def test_the_lowest_loss_wins_unless_it_is_clearly_worse_or_less_true(trained, make_job, interruptions):
    job = make_job(**CHOOSING)
    interruptions.add(4)
    with pytest.raises(Stopped):
        trained(job)
    resumed, unbroken = trained(job), trained(**CHOOSING)
    assert resumed.record.resumed_from_step == 4
    assert resumed.record.best_step == unbroken.record.best_step == 2
    assert resumed.record.steps == unbroken.record.steps == 5
    assert resumed.distance(unbroken) == 0


def test_a_checkpoint_without_its_rows_numbers_goes_on_from_its_top_score(trained, make_job, interruptions):
    job = make_job(**CHOOSING | {"max_steps": 4})
    interruptions.add(3)
    with pytest.raises(Stopped):
        trained(job)
    checkpoint = job.workdir / "checkpoint-3"
    (checkpoint / KEPT_FILE).unlink()
    contents = json.loads((checkpoint / CONTENTS_FILE).read_text())
    del contents["files"][KEPT_FILE]
    (checkpoint / CONTENTS_FILE).write_text(json.dumps(contents))

    record = trained(job).record
    assert record.resumed_from_step == 3
    assert record.best_step == 3


@pytest.mark.parametrize(("keep_top_score", "reason"), [(False, "is not clearly better"), (True, "no validation is")])
def test_the_top_score_is_kept_untested_only_on_request(trained, keep_top_score, reason):
    unchanging = {"max_steps": 2, "learning_rate": 1e-30}
    assert reason in trained(**CHOOSING | unchanging, keep_top_score=keep_top_score).record.best_step_reason
