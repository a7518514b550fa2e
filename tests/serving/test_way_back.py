"""Records, corrections, following the champion, and drift."""

import json
import logging
import random
from pathlib import Path

import pytest
import tiny

from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.data.server_records import Answer, Feedback, files_of
from gistline_core.monitoring import drift
from gistline_core.registry.client import Registry
from gistline_core.serving.following import Follower
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.service import Served
from gistline_core.tasks import TASKS


def correct(server, source, target):
    """Has the server answer a source, posts `target` as the correction, and returns the feedback's response."""
    return server.post("/feedback", {"id": server.predict(source)["results"][0]["id"], "target": target})


def load_with_corrections(orders, records, folder):
    """Loads the data with the recorded corrections. Returns the targets by source, and the counts of corrections."""
    folder.mkdir()
    settings = DataSettings(path=str(orders), corrections=str(records))
    splits, profile = load_splits(settings, TASKS["summarize"].columns, folder)
    targets = {row["source"]: row["targets"] for split in profile.rows for row in splits[split]}
    return targets, profile.corrections


def test_any_server_takes_feedback_and_the_last_word_is_trained_on(start, orders, tmp_path):
    first_server = start(record=tmp_path / "records")
    second_server = start(record=tmp_path / "records")
    known = next(tiny.order_rows(1))["text"]
    new = 'a "new"\nlamp, é'
    assert load_with_corrections(orders, tmp_path / "records", tmp_path / "a")[1].added == 0

    answer_id = first_server.predict(new)["results"][0]["id"]
    for server, target in ((second_server, "first"), (first_server, "second"), (second_server, "third")):
        assert server.post("/feedback", {"id": answer_id, "target": target}).status_code == 200
    correct(first_server, known, "mended")
    with next(iter(files_of(tmp_path / "records", Feedback))).open("a") as file:
        file.write('{"id": "cut short by SIGKI')
    rows, counts = load_with_corrections(orders, tmp_path / "records", tmp_path / "b")
    assert rows[known] == ["mended"]
    assert rows[new] == ["third"]
    assert counts.replaced == 1
    assert counts.added == 1


def test_feedback_on_test_rows_is_trained_on_and_flatters_no_model(start, champion, cli, orders, tmp_path):
    records = tmp_path / "records"
    server = start(record=records)
    sources = [json.loads(line)["text"] for line in (orders / "test.jsonl").read_text().splitlines()[:6]]
    for source in sources:
        correct(server, source, "the client wants one")

    settings = DataSettings(path=str(orders), corrections=str(records))
    splits, profile = load_splits(settings, TASKS["summarize"].columns, tmp_path)
    assert [row["source"] for row in splits["train"] if row["targets"] == ["the client wants one"]] == sources
    assert profile.rows == {"train": 102, "validation": 12, "test": 24}

    job = ("--pipeline", "evaluate", "--model", "orders", "--data", orders, "--json")
    scored = cli(*job, settings={"data.corrections": records, "score.judge": "null"}).json
    assert scored["metrics"]["rougeL"] == champion.metrics["rougeL"]


def test_feedback_that_cannot_be_kept_is_refused(start, tmp_path):
    assert "--record" in correct(start(), "a lamp", "better").json()["message"]
    server = start(record=tmp_path)
    known = server.predict("a lamp")["results"][0]["id"]
    for unknown in ("7", known[:-12] + "0" * 12, known.replace("-0-", "-5-"), f"../{known}"):
        assert server.post("/feedback", {"id": unknown, "target": "better"}).status_code == 404
    for target in (" ", None, 7):
        assert server.post("/feedback", {"id": known, "target": target}).status_code == 400
    assert not files_of(tmp_path, Feedback)


def test_old_answers_expire_and_their_corrections_stay(start, tmp_path):
    server = start(record=tmp_path)
    correct(server, "a lamp", "better")
    for path, day in (files_of(tmp_path, Answer) | files_of(tmp_path, Feedback)).items():
        path.rename(path.with_name(path.name.replace(day, "2020-01-01")))
    server.predict("a clock")
    Recorder(tmp_path, keep_days=1).expire()
    assert ["lamp" in path.read_text() for path in files_of(tmp_path, Answer)] == [False]
    assert list(files_of(tmp_path, Feedback).values()) == ["2020-01-01"]


def test_the_old_version_serves_on_until_the_new_one_can(start, served, registry, caplog):
    caplog.set_level(logging.INFO, "gistline")
    server = start(model=Served("orders@0", served.predictor))

    def damaged(reference):
        raise OSError("no weights")

    for follower, warning in (
        (Follower(server.service, registry, "orders", None), "The champion has moved to orders@1"),
        (
            Follower(server.service, registry, "orders", damaged),
            "orders@1 cannot be loaded, so orders@0 is still served",
        ),
        (Follower(server.service, Registry("nowhere://"), "orders", damaged), "The registry cannot be reached"),
    ):
        follower.check()
        follower.check()
        assert caplog.text.count(warning) == 1
        assert server.predict("a lamp")["model"] == "orders@0"

    Follower(server.service, registry, "orders", lambda name: Served(name, served.predictor)).check()
    assert server.predict("a lamp")["model"] == server.get("/health").json()["model"] == "orders@1"


def test_a_version_that_was_damaged_since_it_was_last_served_is_not_served_again(start, served, registry, caplog):
    def load(reference):
        registry.fetch(reference)
        return Served(reference, served.predictor)

    config = registry.fetch("orders@1") / "config.json"
    server = start(model=Served("orders@0", served.predictor))
    intact = config.rename("config.json")
    try:
        config.write_text("{}")
        Follower(server.service, registry, "orders", load).check()
    finally:
        intact.replace(config)
    assert server.predict("a lamp")["model"] == "orders@0"
    assert "orders@1 is damaged: config.json has changed" in caplog.text


def test_only_a_name_can_be_followed(champion, cli):
    assert "never changes" in cli("serve", "orders@1", "--follow").refusal


def test_monitor_tells_fresh_rows_from_another_domain(champion, cli, start, tmp_path, monkeypatch):
    fresh = tiny.write_rows(tmp_path / "fresh.jsonl", tiny.order_rows(100, seed=7))
    calm = cli("--pipeline", "monitor", "--model", "orders", "--data", fresh, "--json").json
    assert calm["drift"]["detected"] is False
    assert calm["rows"] == {"monitored": 100, "train": 96, "test": 30}

    server = start(record=tmp_path / "records")
    notices = []
    monkeypatch.setattr("steps.monitoring.announce", lambda *notice: notices.append(notice))
    server.predict(*(row["text"] for row in tiny.order_rows(30, seed=8)))
    for number in range(30):
        correct(server, f"{{the}} invoice {number} is overdue", "overdue")
    server.predict("<b>zzz</b>")
    moved = cli("--pipeline", "monitor", "--model", "orders", "--data", tmp_path / "records", "--json").json
    found = {check["name"] for check in moved["drift"]["checks"] if check["detected"]}
    assert found >= {"wording", "unknown_tokens", "corrected"}
    assert moved["drift"]["unusual"][0]["source"] == "<b>zzz</b>"
    assert "&lt;b&gt;zzz" in Path(moved["report"]).read_text()
    assert notices == [("gistline: the traffic of orders@1 has drifted", moved["reason"])]


def test_false_alarms_are_rare_and_another_domain_is_caught(public_data):
    def texts(name):
        return [json.loads(line)["source"] for line in (public_data / name).read_text().splitlines()]

    news = sorted(set(texts("faithfulness/news-train.jsonl")))
    rng = random.Random(0)
    checks = (drift.check_length, drift.check_wording)
    alarms = 0
    for _ in range(10):
        drawn = [text[:500] for text in rng.sample(news, 200)]
        alarms += any(check(drawn[:100], drawn[100:]).detected for check in checks)
    assert alarms <= 1
    assert drift.check_wording(news[:100], sorted(set(texts("faithfulness/dialogues.jsonl")))[:20]).detected


def test_copies_of_the_training_texts_look_like_them():
    known = [row["text"] for row in tiny.order_rows(100)]
    assert drift.check_wording(known, known[::-1]).observed == pytest.approx(50)


@pytest.mark.parametrize(("before", "now", "detected"), [(10, 40, True), (10, 14, False), (40, 10, False)])
def test_only_a_clear_rise_in_a_share_counts(before, now, detected):
    shares = ([row < count for row in range(100)] for count in (before, now))
    assert drift.check_share("cut_off", "cut off", *shares).detected == detected


def test_the_reason_gives_each_finding_as_a_sentence():
    check = drift.check_share("cut_off", "answers that are cut off", [False] * 40, [True, False] * 20)
    reason = drift.Drift(detected=True, checks=[check], unusual=[]).reason
    assert reason == "Drift was found. The percentage of answers that are cut off is 50, where 0 was expected."
