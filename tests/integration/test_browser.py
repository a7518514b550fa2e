"""The report, in a real browser."""

import shutil
from pathlib import Path

import pytest
import tiny

import gistline

ATTACK = "<img src=x onerror=document.title='run'></script>"


def test_rows_are_searched_sorted_and_marked(tiny_model, tmp_path, name):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.fail("needs chromium on PATH; .ci/tools installs it")
    rows = [
        row | {"summary": f"{row['summary']} 7", "note": f"{ATTACK} #{number}#"}
        for number, row in enumerate(tiny.order_rows(130))
    ]
    splits = {"train": rows[:96], "validation": rows[96:100], "test": rows[100:]}
    result = gistline.run("summarize", data=splits, model=tiny_model(), name=name, settings=tiny.QUICK)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(Path(result.report).as_uri())
        assert "have a number, date or name" in page.inner_text(".worries")
        assert (page.locator("article").count(), set(page.locator("article .ours + .text mark").all_inner_texts())) == (
            30,
            {"7"},
        )

        page.select_option("#sort", "rougeL")
        page.select_option("#order", "-1")
        scores = page.eval_on_selector_all("article", "rows => rows.map(row => JSON.parse(row.dataset.scores).rougeL)")
        assert scores == sorted(scores, reverse=True) != sorted(scores)

        page.fill("#search", "#117#")
        assert (page.inner_text("#count"), ATTACK in page.inner_text("article")) == ("1 of 30", True)
        assert (page.title(), len(requests), errors) == (f"{name}@1 · gistline report", 1, [])
