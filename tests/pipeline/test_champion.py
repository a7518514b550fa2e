"""What it takes to replace a champion, apart from a better score."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny

from gistline_core.config import DataSettings, GateSettings
from gistline_core.data.loading import load_splits
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import Decoding
from gistline_core.models.folder import fingerprint, package, read_manifest
from gistline_core.models.trained_rows import KEYS_FILE, SIGNATURES_FILE
from gistline_core.promotion.champion import apply_verdict, promote_by_hand
from gistline_core.promotion.jobs import Challenge
from gistline_core.promotion.tries import count_tries
from gistline_core.promotion.verdict import PromotionOn
from gistline_core.registry.registration import register
from gistline_core.registry.version import Lineage
from gistline_core.tasks import TASKS

pytestmark = pytest.mark.usefixtures("lean_runs")


@pytest.fixture
def add_version(champion, registry, name, tmp_path_factory):
    """Registers the champion's weights under this test's name, without stored test rows."""

    def add(max_new_tokens, weights=None):
        decoding = Decoding(max_new_tokens=max_new_tokens)
        folder = package(weights or Path(champion.model_dir), decoding, tmp_path_factory.mktemp("model")).path
        lineage = Lineage(**registry.get("orders").model_dump() | {"fingerprint": fingerprint(folder)})
        return register(registry, name, folder, lineage, {}, "test")

    return add


@pytest.fixture
def splits_of(tmp_path_factory):
    """The splits of a path, or of the built-in sample."""

    def load(path=None):
        settings = DataSettings(path=path and str(path))
        return load_splits(settings, TASKS["summarize"].columns, tmp_path_factory.mktemp("splits"))[0]

    return load


def other_job(path):
    """Rows with other sources and another kind of summary, and one row of the orders."""
    rows = [
        {
            "text": " ".join(reversed(row["text"].split())),
            "summary": row["summary"].replace("the customer wants", "send"),
        }
        for row in tiny.order_rows(160, seed=7)
    ]
    return tiny.write_rows(path, [*rows, *tiny.order_rows(1)])


def test_a_model_of_another_job_leaves_the_champion_in_place(summarize, tmp_path, name):
    summarize()
    run = summarize(data=other_job(tmp_path / "other.jsonl"))
    assert "must also do about as well on the champion's test rows" in run.err
    assert run.json["champion"] == 1
    (check,) = (check for check in run.json["checks"] if not check["passed"])
    assert check["name"] == "same_job"
    assert check["comparison"]["rows"] == 30
    assert f"other data than the champion {name}@1, and is worse on that one's test rows" in run.json["reason"]


def test_new_rows_of_the_same_job_need_the_champions_test_rows(champion, add_version, registry, splits_of, tmp_path):
    splits = splits_of(tiny.write_rows(tmp_path / "new.jsonl", tiny.order_rows(160, seed=7)))

    def check_against(version):
        challenge = Challenge.of_splits(registry, version, splits, tmp_path)
        return challenge.check(Path(champion.model_dir), GateSettings(), 0, Device())

    held = check_against(registry.get("orders"))
    assert held.relation == "other_data"
    assert held.passed
    without_rows = check_against(add_version(12))
    assert not without_rows.passed
    assert without_rows.comparison is None


def test_the_rows_of_a_champions_parent_make_no_common_job(
    champion, add_version, registry, splits_of, orders, tmp_path
):
    weights = Path(shutil.copytree(champion.model_dir, tmp_path / "weights"))
    read_manifest(weights).model_copy(update={"base_model": "orders@1"}).write(weights)

    def relation_to(version):
        return Challenge.of_splits(registry, version, splits_of(orders), tmp_path).relation

    assert relation_to(add_version(12)) == "same_data"
    assert relation_to(add_version(12, weights)) == "other_data"


def test_the_samples_model_gives_way_to_a_users_and_never_replaces_one(
    champion, add_version, registry, splits_of, orders, tmp_path
):
    sample = splits_of()
    weights = Path(shutil.copytree(champion.model_dir, tmp_path / "weights"))
    np.save(weights / KEYS_FILE, sample["train"].keys())
    (weights / SIGNATURES_FILE).unlink()  # as in a model of an earlier release
    of_sample = add_version(12, weights)

    def check(splits, version):
        return Challenge.of_splits(registry, version, splits, tmp_path).check(weights, GateSettings(), 0, Device())

    assert not check(sample, registry.get("orders")).passed
    assert check(splits_of(orders), of_sample).passed
    assert check(sample, of_sample).passed


def test_a_forgotten_data_flag_is_pointed_out_before_training(champion, cli, tiny_model):
    arguments = ("--pipeline", "summarize", "--model", tiny_model(), "--name", "orders", "--dry-run")
    assert "its model will not replace orders@1" in cli(*arguments).err


def test_a_version_keeps_its_try_and_each_different_verdict(add_version, registry, name):
    first, second, third = map(add_version, (10, 11, 12))
    apply_verdict(registry, first, tiny.passed_against(None))
    held_back = tiny.passed_against(first).with_check(PromotionOn(passed=False))
    for version in (second, third, second, third):
        apply_verdict(registry, version, held_back)
    fingerprints = (second.fingerprint, third.fingerprint, "another")
    assert [count_tries(registry, name, str(first), [], one) for one in fingerprints] == [1, 2, 3]

    assert apply_verdict(registry, second, tiny.passed_against(first)).promoted
    assert "champion already" in apply_verdict(registry, second, tiny.passed_against(second)).reason
    assert len(registry.get(name).verdicts) == 2
    assert "champion changed" in apply_verdict(registry, third, tiny.passed_against(first)).reason
    assert apply_verdict(registry, third, tiny.passed_against(second)).promoted


def test_a_repeated_run_does_not_undo_a_promotion_by_hand(add_version, registry):
    first, second, third = map(add_version, (10, 11, 12))
    apply_verdict(registry, first, tiny.passed_against(None))
    promote_by_hand(registry, str(second))
    assert "chosen over this model by hand" in apply_verdict(registry, first, tiny.passed_against(second)).reason
    assert apply_verdict(registry, third, tiny.passed_against(second)).promoted
