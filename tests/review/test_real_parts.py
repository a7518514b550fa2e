"""The review: as the command in a real browser, and from two hosts that share an MLflow server."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import reviews
from integration.services import answers, free_port, serving
from playwright.sync_api import expect, sync_playwright

from gistline_core.config import GateSettings
from gistline_core.promotion.champion import apply_verdict
from gistline_core.promotion.required_review import with_review_asked
from gistline_core.promotion.verdict import Rival, Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import labels_of
from gistline_core.registry.pruning import delete_version
from gistline_core.registry.votes import VOTES_FILE
from gistline_core.serving.review.questions import IsItRight
from gistline_core.serving.review.review import Review

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.title='run'></script> 🙂"
EVIDENCE = "The parcel reached Oslo."


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.fail("needs chromium on PATH; .ci/tools installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_a_sample_is_judged_by_keyboard_on_a_narrow_screen(browser, add_version, registry, command, monkeypatch):
    rows = [
        row | {"source": f"{row['source']} {MARKUP}\n{'We talk on. ' * 900}{EVIDENCE}", "faithfulness": 10}
        for row in reviews.calls(3, f"Its parcel reached Oslo. It has 99 {MARKUP}")
    ]
    version = add_version(rows)
    monkeypatch.setenv("GISTLINE_SERVE_TOKEN", "secret")
    page, requests, errors = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def press(keys, votes):
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator("#progress")).to_contain_text(f"{votes} vote")

    with subprocess.Popen(command("review", version, "--port", 0), stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            page.goto(url)
            page.get_by_label("The server's token").fill("secret")
            page.keyboard.press("Enter")
            expect(page.locator("#summaries")).to_contain_text(MARKUP)
            source = page.text_content("#source")
            assert source in [row["source"] for row in rows]
            assert "judge" not in page.inner_text("body")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360

            press(["Tab", "Enter"], votes=0)
            expect(page.locator("mark.chosen")).to_have_text(EVIDENCE)
            expect(page.locator("mark.chosen")).to_be_in_viewport()

            press("r", votes=1)
            expect(page.locator("#last")).to_contain_text("judge disagreed. Not found in that text: 99")
            expect(page.locator("#task")).to_be_focused()
            page.reload()
            expect(page.locator("#undo")).to_be_visible()
            press("u", votes=0)
            assert page.text_content("#source") == source

            press("mw", votes=1)
            page.get_by_role("button", name="Right").dblclick(delay=100)
            press("", votes=2)
            press("r", votes=3)
            expect(page.locator("#result")).to_contain_text("People marked 1 of 3")
            labels = [(label.faithful, label.incomplete) for label in labels_of(registry, version)]
            assert labels == [(False, True), (True, False), (True, False)]
        finally:
            process.terminate()
        assert "People marked 1 of 3" in process.stdout.read()
    assert process.returncode == 0

    page.keyboard.press("u")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    assert all(request.startswith(url) for request in requests)
    assert errors == []


def test_the_last_vote_in_the_page_decides_and_undoing_it_does_not(
    browser, add_version, registry, command, champion, name
):
    version = add_version(reviews.calls(9))
    verdict = Verdict(rival=Rival(kind="untuned"), checks=champion.checks[:3])
    apply_verdict(registry, version, with_review_asked(verdict, GateSettings(review_votes=2, max_error=0.9)))
    page = browser.new_page()

    line = command("review", version, "--port", 0)
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            page.goto(re.search(r"http://\S+", process.stdout.readline())[0])
            expect(page.locator("#progress")).to_contain_text("needs 2 more")
            page.keyboard.press("r")
            expect(page.locator("#progress")).to_contain_text("The next vote is the last")
            assert registry.champion(name) is None

            page.keyboard.press("r")
            expect(page.locator("#result")).to_contain_text(f"{version} is now the champion", timeout=30_000)
            page.keyboard.press("u")
            expect(page.locator("#result")).to_contain_text("no vote changes it now", timeout=30_000)
            page.keyboard.press("w")
            expect(page.locator("#progress")).to_contain_text("2 votes", timeout=30_000)
        finally:
            process.terminate()
        output = process.stdout.read()
    assert output.count("is now the champion") == 1
    assert "People marked 1 of 2" in output
    assert "ZenML was not told" not in output
    assert len(registry.champion(name).verdicts) == 2


def test_two_hosts_share_a_review_through_an_mlflow_server(tmp_path, name, champion):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += ["--backend-store-uri=sqlite:///mlflow.db", "--artifacts-destination=files"]
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    def work(host):
        registry = Registry(url)
        registry.lock = lambda purpose: Registry.lock(registry, f"{host} {purpose}")  # hosts share no lock files
        review, reviewer = Review(IsItRight(registry, version)), host * 16
        state = review.resume(reviewer)
        for _ in range(4):
            state = review.vote(reviewer, state["row"]["id"], "right", incomplete=False)

    with serving(tmp_path, command, lambda: answers(f"{url}/health"), variables), ThreadPoolExecutor(2) as pool:
        registry = Registry(url)
        version = reviews.add_version(registry, name, champion.model_dir, reviews.calls(12))
        list(pool.map(work, "ab"))
        assert len(labels_of(Registry(url), version)) == 8

        registry.client.set_model_version_tag(name, "1", "gistline.reason", "Refused.")
        assert delete_version(registry, version)
        assert not registry.has_file(version, VOTES_FILE)
