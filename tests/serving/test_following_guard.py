"""`--follow` keeps the guard that the server has promised."""

import logging

import pytest
import reviews
import tiny

import gistline
from gistline.launch.request import ready_pin
from gistline_core.config import DataSettings, load_config
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import Guard, Promise
from gistline_core.models import loading
from gistline_core.registry.label_table import take_labels
from gistline_core.scoring.calibration import CERTAINTY
from gistline_core.serving import following
from gistline_core.serving.following import Follower
from gistline_core.serving.guard_keeping import GuardKeeper, Unguarded, _next_try
from gistline_core.serving.service import Served, Service

TEXTS = [row["text"] for row in tiny.order_rows(24, seed=24)]


def promising(max_error, device="cpu"):
    promise = Promise(max_error=max_error, certainty=0.9, labels=100, answered=50, wrong=1, device=device)
    return Guard(threshold=70, promise=promise)


@pytest.fixture
def version(registry, name, champion):
    """A version with the champion's weights, and neither a guard nor labels."""
    return reviews.add_version(registry, name, champion.model_dir, [])


def test_a_stored_guard_must_be_as_strong_as_the_served_one(served, version, registry):
    pin = ready_pin(str(version), {}, registry)

    def guard_after(old, new, *overrides):
        parameters = load_config(overrides=overrides).parameters
        stored = pin.run_as(pin.manifest.with_guard(new))
        return GuardKeeper("first@1", old, registry, parameters, Device()).guarded(stored).manifest.guard

    plain = Guard(threshold=30)
    assert guard_after(None, None) is None
    assert guard_after(Guard(threshold=60), plain) == plain
    assert guard_after(plain, None, "guard.threshold=30", "score.judge=off") == plain
    assert guard_after(promising(0.2), promising(0.1)) == promising(0.1)
    for idle in (None, Guard(threshold=0)):
        with pytest.raises(Unguarded, match="no stored guard"):
            guard_after(plain, idle)
    for weaker in (None, plain, promising(0.3), promising(0.2, "cuda")):
        with pytest.raises(Unguarded, match="at least 14 labels"):
            guard_after(promising(0.2), weaker)

    keeper = GuardKeeper(pin.name, promising(0.2), registry, load_config().parameters, Device())
    keeper.guarded(pin.run_as(pin.manifest.with_guard(promising(0.05))).model_copy(update={"name": "stricter@2"}))
    assert keeper.guarded(pin).manifest.guard == promising(0.2)  # a rollback


def test_all_tries_together_keep_the_stated_certainty():
    assert sum(_next_try([30] * failed, 0.1)[0] for failed in range(100)) <= 1 - CERTAINTY
    assert [_next_try(failed, 0.1)[1] for failed in ([], [30], [30, 100])] == [30, 45, 150]


def test_a_version_is_served_once_its_labels_keep_the_promise(served, version, registry, tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "gistline")
    summaries = gistline.load(str(version)).predict(TEXTS)
    served.predictor.manifest = served.predictor.manifest.with_guard(promising(0.2))
    service, tries = Service(served), []
    keeper = GuardKeeper(served.name, promising(0.2), registry, load_config().parameters, Device())

    def load(reference):
        tries.append(reference)
        pin = keeper.guarded(ready_pin(reference, {}, registry))
        return Served(reference, loading.load_predictor(pin.fetch(registry), pin.manifest))

    def label(count, faithful):
        rows = [{"source": TEXTS[row], "summary": summaries[row], "faithful": faithful} for row in range(count)]
        take_labels(registry, version, str(tiny.write_rows(tmp_path / "labels.jsonl", rows)), DataSettings())

    follower = Follower(service, registry, str(version), load)
    monkeypatch.setattr(following, "_RETRY_SECONDS", 0)
    follower.check()
    follower.check()
    assert len(tries) == caplog.text.count("cannot have the server's guard") == 1

    label(16, faithful=False)
    follower.check()
    assert "cannot promise" in caplog.text
    assert "tries again at 24 labels" in caplog.text
    label(23, faithful=True)
    follower.check()
    assert len(tries) == 2
    assert service.served is served

    label(24, faithful=True)
    follower.check()
    assert service.served.name == str(version)
    assert service.served.predictor.manifest.promise.labels == 24
    assert "at most 20% of those answers are wrong" in caplog.messages[-1]
    service.close()
