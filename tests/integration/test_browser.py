"""The report and the server's page, in a real browser."""

import re
import shutil
from pathlib import Path

import chat_stand_in
import pytest
import reports
import servers
import tiny
from playwright.sync_api import expect, sync_playwright

import gistline
from gistline_core.config import FallbackSettings
from gistline_core.data.server_records import Feedback, files_of, read_records
from gistline_core.serving.fallback import Fallback
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.service import Served, Service

pytestmark = pytest.mark.slow

ATTACK = "<img src=x onerror=document.title='run'></script>"


@pytest.fixture(scope="module")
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


LAMP, CLOCK = "hello. send one red lamp today.", "hello again. send one blue clock soon."


@pytest.fixture(scope="module")
def served(inventor):
    return Served("inventor@1", gistline.load("inventor")._predictor)


@pytest.fixture(scope="module")
def server(served, tmp_path_factory):
    with servers.in_a_thread(Service(served, Recorder(tmp_path_factory.mktemp("records"), 30))) as server:
        yield server


class Visitor:
    """A user of the server's page."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.text, self.target = page.get_by_label("Your text"), page.get_by_label("What it should have been")
        self.answer = page.locator("#answer")
        self.status, self.receipt = page.locator("#ask output"), page.locator("#correct output")

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def ask(self, text):
        self.text.fill(text)
        self.press("Summarize")

    def summarize(self, text):
        with self.page.expect_response("**/predict"):
            self.ask(text)
        expect(self.status).to_be_empty()
        expect(self.answer).to_be_visible()

    def correct(self, target):
        self.target.fill(target)
        self.press("Send the correction")
        expect(self.receipt).to_contain_text("It is kept")

    def corrections(self):
        paths = files_of(self.folder, Feedback)
        return [(one.source, one.target) for path in paths for _, one in read_records(path, Feedback)]


@pytest.fixture
def user(browser, server):
    """A visitor on a phone's screen, of a server that has no corrections. The page may ask no other host."""
    folder = server.service.recorder.folder
    for path in files_of(folder, Feedback):
        path.unlink()
    with browser.new_page(viewport={"width": 360, "height": 700}) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        yield Visitor(page, folder)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert all(url.startswith("http://127.0.0.1:") for url in requests)
    assert errors == []


def test_an_answer_goes_stale_with_its_text_so_no_correction_is_misfiled(user):
    user.summarize(LAMP)
    expect(user.answer.locator("mark")).to_have_text("7")
    user.correct(ATTACK)

    user.text.fill(CLOCK)
    expect(user.answer).to_be_hidden()
    expect(user.target).to_be_hidden()
    expect(user.status).to_contain_text("out of date")
    user.summarize(CLOCK + ATTACK)
    user.correct("a clock")
    assert user.corrections() == [(LAMP, ATTACK), (CLOCK + ATTACK, "a clock")]

    user.press("Open")
    expect(user.text).to_have_value(LAMP)
    expect(user.page.locator("#others")).to_contain_text(ATTACK)
    assert user.page.title() == "gistline"


def test_a_correction_is_undone_and_the_untouched_answer_is_none(user):
    user.summarize(LAMP)
    user.press("Send the correction")
    expect(user.receipt).to_contain_text("the model's own answer")
    assert user.corrections() == []

    user.correct("a first try")
    user.summarize(LAMP)  # this answer has another id
    user.correct("a second try")
    user.press("Undo the correction")
    expect(user.receipt).to_contain_text("undone")
    expect(user.target).to_be_focused()
    assert user.corrections() == []


def test_nothing_typed_is_lost_and_nothing_unsent_is_called_kept(user):
    user.summarize(LAMP)
    user.correct("a lamp")
    user.target.fill("a red lamp")
    expect(user.receipt).to_have_text("These changes have not been sent.")
    user.summarize(LAMP)
    expect(user.target).to_have_value("a red lamp")

    user.summarize(CLOCK)
    user.target.fill("a clock")
    user.page.reload()
    expect(user.text).to_have_value(CLOCK)
    expect(user.answer).to_contain_text("the customer")
    expect(user.target).to_have_value("a clock")
    expect(user.page.locator("#others li")).to_contain_text("Not sent")

    user.press("Open")
    expect(user.target).to_have_value("a red lamp")
    user.press("Discard the changes")
    expect(user.target).to_have_value("a lamp")
    expect(user.receipt).to_contain_text("It is kept")
    assert user.corrections() == [(LAMP, "a lamp")]


def test_a_hung_server_shows_progress_and_can_be_cancelled(user):
    user.summarize(LAMP)
    user.page.clock.install()
    user.page.route("**/predict", lambda route: None)
    with user.page.expect_request("**/predict"):
        user.ask(CLOCK)
    expect(user.page.get_by_role("progressbar")).to_be_visible()
    expect(user.answer).to_be_hidden()
    user.page.clock.fast_forward(11_000)
    expect(user.status).to_contain_text("may be stuck")

    with user.page.expect_event("requestfailed"):
        user.press("Cancel")
    expect(user.status).to_have_text("Cancelled.")
    expect(user.page.get_by_role("progressbar")).to_be_hidden()
    expect(user.page.get_by_role("button", name="Summarize")).to_be_focused()


def test_a_health_check_that_hangs_is_explained(user):
    user.summarize(LAMP)
    user.page.clock.install()
    user.page.route("**/health", lambda route: None)
    with user.page.expect_request("**/health"):
        user.ask(CLOCK)
    user.page.clock.fast_forward(120_000)
    expect(user.status).to_contain_text("is not answering")


def test_an_undo_that_finds_no_correction_says_so(user):
    user.summarize(LAMP)
    user.correct("a lamp")
    missing = {"error_code": "NOT_FOUND", "message": "Not found."}
    user.page.route("**/feedback/*", lambda route: route.fulfill(status=404, json=missing))
    user.press("Undo the correction")
    expect(user.receipt).to_contain_text("does not have this correction")


def test_a_proxys_error_page_is_explained(user):
    user.summarize(LAMP)
    user.page.route("**/*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    user.target.fill("a lamp")
    user.press("Send the correction")
    expect(user.receipt).to_contain_text("A proxy answered in the server's place (status 502)")
    user.press("Summarize")
    expect(user.status).to_contain_text("status 502")
    expect(user.target).to_have_value("a lamp")


def test_a_server_goes_down_and_comes_back_with_a_token(user, served):
    with servers.in_a_thread(Service(served)) as first:
        user.page.goto(first.url)
        user.summarize(LAMP)
        expect(user.page.get_by_text("start the server with --record")).to_be_visible()
    user.ask(CLOCK)
    expect(user.status).to_contain_text("The server cannot be reached")

    token = user.page.get_by_label("The server's token")
    expect(token).to_be_hidden()
    with servers.in_a_thread(Service(served), token="密码-voilà", port=first.port):
        user.ask(CLOCK)
        expect(token).to_be_focused()
        token.fill("wrong")
        user.ask(CLOCK)
        expect(user.status).to_have_text("That is not the server's token.")
        token.fill("密码-voilà")
        user.page.reload()
        user.summarize(CLOCK)


def test_a_withheld_answer_says_so_and_takes_a_correction(user, inventor):
    guarded = gistline.load("inventor", settings={"guard.threshold": 60, "score.judge": "off"})._predictor
    result = user.page.locator("#result")
    with chat_stand_in.running() as llm:
        service = Service(Served("inventor@1", guarded), Recorder(user.folder), Fallback(llm.url, FallbackSettings()))
        with servers.in_a_thread(service) as server:
            user.page.goto(server.url)
            user.summarize(CLOCK)
            expect(user.answer).to_have_text("they ordered a blue clock")
            expect(result).to_contain_text("Answer of the fallback LLM")

            llm.respond = lambda _: chat_stand_in.error(500)
            user.ask(LAMP)
            expect(result).to_contain_text(re.compile(r"No answer.* [\d.]+ of 100; the guard needs 60"))
            expect(result).not_to_contain_text("customer")
            expect(user.target).to_have_value("")
            user.correct("a lamp")
    assert user.corrections() == [(LAMP, "a lamp")]


def test_a_blank_text_is_not_sent_and_no_answer_looks_checked(user):
    user.ask(" \n ")
    expect(user.status).to_contain_text("There is no text")
    expect(user.text).to_be_focused()
    expect(user.answer).to_be_hidden()

    user.summarize("hello")
    result = user.page.locator("#result")
    expect(result).to_be_focused()
    expect(user.answer.locator("mark")).to_have_count(0)
    expect(result).to_contain_text("Its meaning has not been checked")
    expect(user.page.locator("#notes")).to_have_text(re.compile("^The text is too short"))
