"""What a result says about how many summaries are wrong."""

import json
from dataclasses import replace

import pytest
import reports

from gistline_core.scoring.bootstrap import Score
from gistline_core.scoring.evaluation import SUMMARY_FILE, Evaluation

PASSED = {"references": 40, "doubted": 2, "planted": 60, "caught": 57}


@pytest.fixture
def outcome(tmp_path_factory):
    """The outcome for 40 summaries that the judge doubts, given its trial on the references."""

    def of(trial=None, summary=reports.SUMMARY, settings=None, reranked_by=None):
        folder = tmp_path_factory.mktemp("evaluation")
        contents = reports.contents(folder, [reports.OPENING] * 40, summary, settings)
        if reranked_by:
            record = contents.candidate.summary
            record.method["reranked_by"] = reranked_by
            record.scores["faithfulness"] = Score(value=10, low=10, high=10, signature="judge:acme/judge@c0ffee00|")
        if trial:
            (folder / "references").mkdir()
            record = json.loads((folder / SUMMARY_FILE).read_text()) | {"judge_trial": trial}
            (folder / "references" / SUMMARY_FILE).write_text(json.dumps(record))
        return contents.outcome()

    return of


@pytest.mark.parametrize("reranked_by", [None, "acme/another"])
def test_a_judge_that_passed_its_trial_gives_an_estimate(outcome, reranked_by):
    result = outcome(PASSED, reranked_by=reranked_by)
    wrong = result.wrong
    assert 0.85 < wrong.low < wrong.share <= wrong.high == 1
    assert result.truth.startswith(f"About {wrong.share:.0%} of the summaries probably state something false")
    assert "caught 57 of 60" in result.truth


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"trial": {"references": 40, "doubted": 2, "planted": 60, "caught": 5}}, "cannot tell"),
        ({"trial": PASSED, "reranked_by": "acme/judge"}, "The judge chose these summaries"),
        ({}, "More may be wrong"),
        ({"summary": ""}, "is empty"),
    ],
)
def test_without_grounds_there_is_no_figure(outcome, arguments, words):
    result = outcome(**arguments)
    assert words in result.truth
    assert "%" not in result.truth
    assert result.wrong is None


def test_a_judge_that_is_missing_is_mentioned_and_one_that_is_turned_off_is_not(tmp_path, outcome):
    unjudged = replace(reports.contents(tmp_path, [reports.OPENING]), candidate=Evaluation(tmp_path))
    assert unjudged.truth.text.startswith("No judge read the summaries")
    assert outcome(settings={"score.judge": "off"}).truth is None
