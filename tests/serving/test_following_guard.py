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
from gistline_core.serving import following
from gistline_core.serving.following import Follower
from gistline_core.serving.guard_keeping import Unguarded, guarded_like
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
        return guarded_like(pin.manifest.with_guard(old), stored, registry, parameters, Device()).manifest.guard

    plain = Guard(threshold=30)
    assert guard_after(None, None) is None
    assert guard_after(Guard(threshold=60), plain) == plain
    assert guard_after(plain, None, "guard.threshold=30", "score.judge=off") == plain
    assert guard_after(promising(0.2), promising(0.1)) == promising(0.1)
    with pytest.raises(Unguarded, match="none stored"):
        guard_after(plain, None)
    for weaker in (None, plain, promising(0.3), promising(0.2, "cuda")):
        with pytest.raises(Unguarded, match="at least 11 labels"):
            guard_after(promising(0.2), weaker)


def test_a_version_is_served_once_its_labels_keep_the_promise(served, version, registry, tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "gistline")
    summaries = gistline.load(str(version)).predict(TEXTS)
    served.predictor.manifest = served.predictor.manifest.with_guard(promising(0.2))
    service, tries = Service(served), []

    def load(reference):
        tries.append(reference)
        stored = ready_pin(reference, {}, registry)
        pin = guarded_like(service.served.predictor.manifest, stored, registry, load_config().parameters, Device())
        return Served(reference, loading.load_predictor(pin.fetch(registry), pin.manifest))

    def label(count, faithful):
        rows = [{"source": TEXTS[row], "summary": summaries[row], "faithful": faithful} for row in range(count)]
        take_labels(registry, version, str(tiny.write_rows(tmp_path / "labels.jsonl", rows)), DataSettings())

    follower = Follower(service, registry, str(version), load)
    monkeypatch.setattr(following, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(following, "_QUIET_SECONDS", 600)
    follower.check()
    follower.check()
    assert len(tries) == caplog.text.count("cannot have the server's guard") == 1

    label(20, faithful=False)
    follower.check()
    assert "cannot promise" in caplog.text
    label(24, faithful=True)
    follower.check()
    assert len(tries) == 2  # votes may still be coming in
    assert service.served is served

    monkeypatch.setattr(following, "_QUIET_SECONDS", 0)
    follower.check()
    assert service.served.name == str(version)
    assert service.served.predictor.manifest.promise.labels == 24
    assert "at most 20% of those answers are wrong" in caplog.messages[-1]
    service.close()
