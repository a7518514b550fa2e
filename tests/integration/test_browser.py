"""The report and the server's page, in a real browser."""

import shutil
from pathlib import Path

import pytest
import reports
import servers
import tiny
from playwright.sync_api import expect, sync_playwright

import gistline
from gistline_core.data.server_records import Feedback, files_of, read_records
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.service import Served, Service

pytestmark = pytest.mark.slow

ATTACK = "<img src=x onerror=document.title='run'></script>"


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.fail("needs chromium on PATH; .ci/tools installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def inventor(tiny_model):
    """The result of training a model that adds a number to each summary."""
    rows = [
        row | {"summary": f"{row['summary']} 7", "note": f"{ATTACK} #{number}#"}
        for number, row in enumerate(tiny.order_rows(130))
    ]
    splits = {"train": rows[:96], "validation": rows[96:100], "test": rows[100:]}
    return gistline.run("summarize", data=splits, model=tiny_model(), name="inventor", settings=tiny.QUICK)


def test_rows_are_searched_sorted_and_marked(browser, inventor):
    page = browser.new_page(offline=True)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(Path(inventor.report).as_uri())
    assert "have a number, date or name" in page.inner_text(".worries")
    assert page.locator("article").count() == 30
    assert set(page.locator("article .ours + .text mark").all_inner_texts()) == {"7"}

    page.select_option("#sort", "rougeL")
    page.select_option("#order", "-1")
    scores = page.eval_on_selector_all("article", "rows => rows.map(row => JSON.parse(row.dataset.scores).rougeL)")
    assert scores == sorted(scores, reverse=True) != sorted(scores)

    page.fill("#search", "#117#")
    assert page.inner_text("#count") == "1 of 30"
    assert ATTACK in page.inner_text("article")
    assert page.title() == "inventor@1 · gistline report"
    assert len(requests) == 1
    assert errors == []


@pytest.mark.parametrize("scripts", [True, False])
def test_a_doubted_sentence_leads_to_its_evidence(browser, tmp_path, scripts):
    page = browser.new_page(offline=True, java_script_enabled=scripts, viewport={"width": 900, "height": 600})
    page.goto(reports.write(tmp_path, [reports.CALL]).as_uri())
    source = page.locator(".source .text")
    opening, tax = source.get_by_text(reports.OPENING), source.get_by_text(reports.TAX)
    marked, plain = ("background-color", "rgb(195, 214, 255)"), ("background-color", "rgba(0, 0, 0, 0)")
    expect(source).to_be_hidden()

    page.locator("article .doubtful").click()
    assert reports.CALL.index(reports.TAX) > 10_000
    assert source.inner_text() == reports.CALL
    expect(tax).to_have_css(*marked)
    expect(opening).to_have_css(*plain)
    assert page.locator(".passages span:visible").all_inner_texts() == [reports.TAX]
    if scripts:
        expect(tax).to_be_in_viewport()

    page.keyboard.press("ArrowUp")
    expect(opening).to_have_css(*marked)
    expect(tax).to_have_css(*plain)
    if scripts:
        expect(opening).to_be_in_viewport()

    page.get_by_text("Zebras yawn.").click()
    expect(page.get_by_text("No passage shares a word")).to_be_visible()
    page.get_by_text("Hide").click()
    expect(source).to_be_hidden()


@pytest.mark.parametrize("width", [1200, 360])
def test_a_text_is_summarised_marked_and_corrected(browser, inventor, tmp_path, width):
    service = Service(Served("inventor@1", gistline.load("inventor")._predictor), Recorder(tmp_path, 30))
    with servers.in_a_thread(service, token="secret") as server:
        page, requests = browser.new_page(viewport={"width": width, "height": 700}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(server.url)
        page.get_by_label("Your text").fill("hello. send one red lamp today.")
        page.get_by_role("button", name="Summarize").click()
        expect(page.locator("#ask output")).to_have_text("That is not the server's token.")
        page.get_by_label("The server's token").fill("secret")
        page.get_by_role("button", name="Summarize").click()
        expect(page.locator("#answer mark")).to_have_text("7")

        page.get_by_label("What it should have been").fill(ATTACK)
        page.get_by_role("button", name="Send the correction").click()
        expect(page.locator("#correct output")).to_contain_text("It is kept")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert all(url.startswith(server.url) for url in requests)
    (path,) = files_of(tmp_path, Feedback)
    assert [one.target for _, one in read_records(path, Feedback)] == [ATTACK]
