"""The reports' first screens, charts and controls, in a real browser."""

import html
import shutil
from dataclasses import replace

import pytest
import report_cases as cases
from playwright.sync_api import expect, sync_playwright

from gistline_core.inference.manifest import Guard, Promise
from gistline_core.registry.labels import Label, LabelSummary
from gistline_core.report.pages import write_drift_page, write_page
from gistline_core.report.status import Status
from gistline_core.training.job import TrainingRecord

pytestmark = pytest.mark.slow

LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 667}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.fail("needs chromium on PATH; .ci/tools installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    errors = []
    page = browser.new_page(offline=True, viewport=LAPTOP)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The fullest report: of a promoted model with a promise, people's votes and a training curve."""
    folder = tmp_path_factory.mktemp("report")
    promise = Promise(max_error=0.15, certainty=0.9, labels=60, answered=40, wrong=2, device="cpu")
    labels = [Label(source="", summary="", faithful=row > 13, judge_score=5 * row) for row in range(60)]
    status = Status(people=LabelSummary.of(labels), labelled=[(20.0 + row, row < 14) for row in range(60)])
    history = [{"step": 100 * step, "loss": 3 / step, "eval_loss": 3.5 / step} for step in (1, 2, 3)]
    training = TrainingRecord(steps=300, history=history)
    contents = cases.training(folder, {"threshold": 40}, guard=Guard(threshold=40, promise=promise), status=status)
    return write_page(replace(contents, training=training), folder).path


def test_the_three_answers_are_on_the_first_screen(page, report, tmp_path_factory):
    new = tmp_path_factory.mktemp
    others = [
        cases.training(new("loss"), {"score": 34}, base_model="google-t5/t5-small"),
        cases.evaluation(new("evaluation")),
        cases.comparison(new("comparison")),
        cases.on_logs(new("logs"), doubted=14, rows=200),
    ]
    drift = write_drift_page(cases.monitoring(withheld=31, answered_by_fallback=28), True, new("drift"))
    for path in [report, drift.path, *(write_page(contents, new("page")).path for contents in others)]:
        page.goto(path.as_uri())
        for screen in (LAPTOP, PHONE):
            page.set_viewport_size(screen)
            for part in ("h1", "#happened", "#wrong", "#next"):
                expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
            assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]


def test_the_charts_can_be_read_on_a_phone(page, report):
    page.set_viewport_size(PHONE)
    page.goto(report.as_uri())
    assert page.locator(".chart").count() == 3
    boxes = page.eval_on_selector_all("svg text", "labels => labels.map(one => one.getBoundingClientRect().toJSON())")
    assert min(box["height"] for box in boxes) >= 12
    assert all(box["left"] >= 0 and box["right"] <= PHONE["width"] for box in boxes)

    chart, mark = (page.locator(part).first.bounding_box() for part in ("#answered .grid", "#answered .threshold"))
    assert (mark["x"] - chart["x"]) / chart["width"] == pytest.approx(40 / 60, abs=0.01)


def test_a_search_is_for_words_of_the_data_in_any_order(page, report):
    page.goto(report.as_uri())
    searches = {"Reference": 0, "faithfulness": 0, "support@2": 0, "hide": 0, "SHOP  morning": 60, "61 bill": 1}
    for words, count in searches.items():
        page.fill("#search", words)
        expect(page.locator("#count")).to_have_text(f"{count} of 60")


def test_the_rows_show_the_value_that_orders_them(page, report):
    page.goto(report.as_uri())
    trust = [int(note.split()[-1]) for note in page.locator("article > .note").all_inner_texts()]
    assert trust == sorted(trust)
    expect(page.locator("#order")).to_be_hidden()

    page.select_option("#sort", "gain")
    labels, values = zip(*(text.split(": ") for text in page.locator("article output").all_inner_texts()), strict=True)
    assert set(labels) == {"Gain on Champion (support@1)"}
    assert list(map(float, values)) == sorted(map(float, values))


def test_after_back_the_controls_and_the_list_agree(page, report, tmp_path):
    page.goto(report.as_uri())
    page.fill("#search", "5")
    page.select_option("#sort", "rougeL")
    page.select_option("#order", "-1")
    before = page.locator("article > .note").all_inner_texts()
    assert 0 < len(before) < 60

    (tmp_path / "other.html").write_text("Elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert [page.input_value(field) for field in ("#search", "#sort", "#order")] == ["5", "rougeL", "-1"]
    assert page.locator("article > .note").all_inner_texts() == before


def test_the_way_to_the_rows_works_in_a_frame_like_the_dashboards(page, report, tmp_path):
    frame = f'<iframe sandbox srcdoc="{html.escape(report.read_text())}" width="900" height="384"></iframe>'
    (tmp_path / "dashboard.html").write_text(f'<meta charset="utf-8">{frame}')
    page.goto((tmp_path / "dashboard.html").as_uri())
    inside = page.frame_locator("iframe")
    inside.get_by_text("See the rows").click()
    expect(inside.locator("article").first).to_be_in_viewport()
    assert page.frames[1].url == "about:srcdoc"
