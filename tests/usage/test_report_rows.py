"""The report's rows: nothing is cut silently, and a source that markup cuts can be forgotten."""

import re

import pytest
import reports
from reports import CALL, OPENING, TAX

from gistline_core.registry.forgetting.erasers import eraser_for, texts_of_page
from gistline_core.registry.forgetting.leftovers import files_holding
from gistline_core.registry.forgetting.traces import find_traces
from gistline_core.report import rows
from gistline_core.report.pages import write_page
from gistline_core.report.sources import stretches_of


def test_a_long_source_and_a_long_output_are_shown_whole(tmp_path):
    summary = "rain and " * 600 + "snow"
    texts = texts_of_page(reports.write(tmp_path, [CALL], summary).read_text())
    assert CALL in texts
    assert summary in texts


def test_a_large_page_keeps_the_evidence_and_says_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_WHOLE_SOURCES_UNTIL", 1)
    monkeypatch.setattr(rows, "_ROWS_UNTIL", len(CALL) + 500)
    page = reports.write(tmp_path, [CALL] * 3).read_text()
    assert "the 2 most doubtful of 3 (more would make the page too large)" in page
    assert "the sources of 1 of the later rows lack stretches" in page

    shortened = page.rpartition('tabindex="0">')[2].partition("</div>")[0]
    kept = "".join(texts_of_page(re.sub("<i .*?</i>", "", shortened)))
    gaps = [int(count.replace(",", "")) for count in re.findall(r"([\d,]+) characters are left out", shortened)]
    assert OPENING in kept
    assert TAX in kept
    assert len(kept) + sum(gaps) == len(CALL) > 10 * len(kept)


def test_passages_may_overlap_or_touch():
    stretches = stretches_of("abcdefg", [[(1, 3), (3, 4)], [(2, 6)], []], whole=True)
    shown = [(stretch.text, stretch.sentences) for stretch in stretches]
    assert shown == [("a", []), ("b", [0]), ("c", [0, 1]), ("d", [0, 1]), ("ef", [1]), ("g", [])]


def test_a_finding_that_was_stored_without_evidence_is_given_it(tmp_path):
    contents = reports.contents(tmp_path, [CALL])
    expected = rows.shown_rows(contents)
    assert contents.candidate.findings[0].sentences[0].evidence
    for sentence in contents.candidate.findings[0].sentences:
        sentence.evidence = []
    assert rows.shown_rows(contents) == expected


@pytest.mark.parametrize(
    ("setting", "shown"), [({"report.text": False}, "left out"), ({"report.max_rows": 0}, "the 0")]
)
def test_a_report_may_quote_no_row(tmp_path, setting, shown):
    page = reports.write(tmp_path, [CALL], settings=setting).read_text()
    assert shown in page
    assert not re.search("Anna|waived|rain<|invoice", page)


@pytest.mark.parametrize("phrase", ["be waived. We spoke", "the tax. Zebras"])
def test_a_text_that_markup_cuts_is_found_and_forgotten(tmp_path, phrase):
    (folder := tmp_path / "page").mkdir()
    page = write_page(reports.contents(tmp_path, [CALL]), folder).path
    assert phrase not in page.read_text()
    traces = find_traces([phrase], [], [], list)
    assert files_holding(folder, traces.forgotten, set()) == [page]

    assert eraser_for(page)(page, tmp_path / "erased.html", traces)
    assert "Anna" not in (tmp_path / "erased.html").read_text()
