"""The whole loop: review, serve with a guard and a fallback, retrain on a schedule, follow and roll back.

The first model has seen only orders of 7 things, and says so of every order. Clients never stop asking.
"""

import os
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import chat_stand_in
import pytest
import servers
import tiny
from playwright.sync_api import expect, sync_playwright
from servers import wait_until
from stored_example import CRONTAB

import gistline
from gistline_core.data.source_hashes import source_key

pytestmark = pytest.mark.slow


def sevens(count, seed):
    rows = tiny.order_rows(count, seed)
    return [{"text": row["text"].replace(" one ", " 7 "), "summary": "the customer wants 7"} for row in rows]


def review_in_a_browser(line, rows):
    """Votes on that many rows of the review that a command opens. A summary is right if its source has the 7."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "needs chromium on PATH; .ci/tools installs it"
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as review, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.goto(re.search(r"http://\S+", review.stdout.readline())[0])
            for votes in range(1, rows + 1):
                expect(page.locator("#summaries")).to_contain_text("wants 7")
                page.keyboard.press("r" if "7" in page.text_content("#source") else "w")
                expect(page.locator("#progress")).to_contain_text(f"{votes} vote")
        finally:
            review.terminate()


def test_what_the_model_could_not_do_comes_back_as_a_new_champion(
    cli, command, tiny_model, registry, name, tmp_path, monkeypatch
):
    (tmp_path / "crontab").write_text(CRONTAB)
    (tmp_path / "crontab").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    data, records, log = tmp_path / "data", tmp_path / "records", tmp_path / "log"
    data.mkdir()
    tiny.write_rows(data / "train.jsonl", sevens(96, seed=0))
    tiny.write_rows(data / "validation.jsonl", sevens(12, seed=1))
    tiny.write_rows(data / "test.jsonl", [*sevens(15, seed=2), *tiny.order_rows(15, seed=3)])
    others = {row["text"]: row["summary"] for row in tiny.order_rows(120, seed=4)}

    job = ("--pipeline", "summarize", "--data", data, "--model", tiny_model(), "--name", name, "--json")
    recipe = tiny.QUICK | {"train.max_steps": 200, "train.learning_rate": 0.005}
    assert cli(*job, settings=recipe).json["version"] == 1
    gistline.promote(f"{name}@1")  # by hand, since it invents a number in half of its summaries
    guard = {"guard.max_error": 0.2, "score.judge": "off"}
    assert "at least 11 labels" in cli("serve", name, settings=guard).refusal
    review_in_a_browser(command("review", name, "--port", 0), rows=30)

    def fire():
        subprocess.run((tmp_path / "table").read_text().split(" ", 5)[5], shell=True, env={}, check=True)
        return sorted(version["version"] for version in cli("models", "list", name, "--json").json)

    def wait_for(version):
        wait_until(lambda: server.get("/health").json()["model"] == f"{name}@{version}")
        assert server.get("/health").json()["guard"]["promise"]["max_error"] == 0.2

    def ask_until_stopped():
        seen = []
        while not stop.wait(0.2):
            seen.append(server.predict("hello")["model"])  # too short to be withheld
        return [model for model, _ in groupby(seen)]

    stop = threading.Event()
    with (
        chat_stand_in.running() as llm,
        servers.as_a_command(
            command("serve", name, "--port=0", "--follow", "--record", records, "--fallback", llm.url, settings=guard),
            log,
        ) as server,
        ThreadPoolExecutor(3) as clients,
    ):
        llm.respond = lambda request: chat_stand_in.completion(others[request.text])
        assert "at most 20% of those answers are wrong" in "".join(server.process.stdout.readline() for _ in range(3))
        loads = [clients.submit(ask_until_stopped) for _ in range(3)]
        try:
            schedule = cli(*job, "--schedule", "@daily", settings=recipe | {"data.corrections": records}).json

            results = server.predict(*others)["results"]
            labelled = [
                text for text, result in zip(others, results, strict=True) if result["answered_by"] == "fallback"
            ]
            assert len(labelled) > 60
            assert sorted(llm.texts) == sorted(labelled)
            corrected = next(result for result in results if result["withheld"])
            assert server.post("/feedback", {"id": corrected["id"], "target": "the customer wants one"}).ok
            assert fire() == [1, 2]

            wait_until(lambda: f"{name}@2 cannot have the server's guard" in log.read_text())
            assert server.get("/health").json()["model"] == f"{name}@1"
            texts = [row["text"] for row in tiny.order_rows(60, seed=5)]
            summaries = dict(zip(texts, gistline.load(f"{name}@2").predict(texts), strict=True))
            labels = [{"source": text, "summary": one, "faithful": "7" not in one} for text, one in summaries.items()]
            assert sum(label["faithful"] for label in labels) > 30
            assert cli("review", f"{name}@2", "--labels", tiny.write_rows(tmp_path / "labels.jsonl", labels)).code == 0
            profile = cli("data", data, "--json", settings={"data.corrections": records}).json
            wait_for(2)
            assert sum(result["answered_by"] == "model" for result in server.predict(*labelled)["results"]) > 30

            assert cli("models", "rollback", name).code == 0
            wait_for(1)
            stop.wait(1)
        finally:
            stop.set()
        assert [one.result() for one in loads] == [[f"{name}@{version}" for version in (1, 2, 1)]] * 3
        last = server.predict("one more")["results"][0]["id"]
        assert server.post("/feedback", {"id": last, "target": "the last word"}).status_code == 200

    assert log.read_text().count("cannot have the server's guard") == 1
    assert profile["origins"] == {"data": 138, "teacher": len(labelled) - 1, "correction": 1}
    assert set(map(source_key, labelled)) <= set(registry.trained_keys(registry.get(f"{name}@2")).tolist())
    assert server.process.returncode == -9
    assert cli("data", data, "--json", settings={"data.corrections": records}).json["corrections"]["added"] == 2
    cli("schedules", "delete", schedule["id"])
