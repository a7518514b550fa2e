"""The gate's second route, for a model that is truer and no worse."""

from dataclasses import replace
from html import unescape

import numpy as np
import pytest
import reports
from pydantic import ValidationError

from gistline_core.config import GateSettings, ScoreSettings
from gistline_core.promotion.comparison import Comparison
from gistline_core.promotion.gate import Pair, decide, is_better
from gistline_core.promotion.margin import is_no_worse
from gistline_core.promotion.truer import TRUER_SHARE, route_checks, was_chosen_by_its_judge
from gistline_core.promotion.verdict import Better, NoWorse, Rival, SameJob, Truer
from gistline_core.report.pages import write_page
from gistline_core.scoring.bootstrap import paired_test
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.faithfulness import Faithfulness
from gistline_core.scoring.metrics.metric import Metric
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.scoring.preparation import pin_metrics

ROWS = 60
ROUGE = 20.5 + np.arange(ROWS)
NOISE = np.tile([-6, 6], ROWS // 2)
HALF_WRONG = np.tile([3, 3, 97, 97], ROWS // 4)
MOSTLY_RIGHT = np.where(np.arange(ROWS) < 8, HALF_WRONG, 97)
SOURCE = "please send the red lamps today, and bill the shop"
SUMMARY = "red lamps go today"
CHAMPION = Rival(kind="champion", name="a@1")


class GivenFaithfulness(Faithfulness):
    """A judge whose scores and name come with the predictions. It skips a row whose score is 0."""

    def measure(self, predictions, settings):
        scores = predictions.counts("faithfulness")
        statistics = self.mean_of(scores, f"judge:{predictions.masking}|precision:int8", np.sign(scores))
        return replace(statistics, findings=[None] * len(scores))


@pytest.fixture
def system(tmp_path_factory, monkeypatch):
    """An evaluation whose rows have the given ROUGE-L and judge's scores."""
    monkeypatch.setitem(METRICS_BY_NAME, "rougeL", Metric("rougeL", "ROUGE-L"))
    monkeypatch.setitem(METRICS_BY_NAME, "faithfulness", GivenFaithfulness("faithfulness", "Faithfulness"))
    settings = ScoreSettings(metrics=["rougeL", "unsupported", "faithfulness", "copied", "gen_words", "omitted"])

    def evaluation(rouge=ROUGE + NOISE, truth=MOSTLY_RIGHT, text=SUMMARY, judge="org/judge@1234", **method):
        rows = [
            Prediction(source=SOURCE, text=text, references=[SUMMARY], counts={"rougeL": one, "faithfulness": other})
            for one, other in zip(rouge, truth, strict=True)
        ]
        predictions = Predictions(rows=rows, masking=judge, method=method)
        return Evaluation.write(tmp_path_factory.mktemp("evaluation"), predictions, settings)

    return evaluation


@pytest.fixture
def verdict_on(system):
    """The verdict on a candidate, against a champion of which half the summaries are wrong."""
    champion = system(ROUGE, HALF_WRONG)

    def verdict(candidate, gate=None, rival=CHAMPION, **options):
        return decide(Pair(candidate, champion), rival, GateSettings(**gate or {}), **options)

    return verdict


def failed(verdict):
    return [check.name for check in verdict.checks if not check.passed]


def test_a_truer_model_that_ties_is_promoted(system, verdict_on, tmp_path):
    candidate = system()
    verdict = verdict_on(candidate)
    assert verdict.promoted
    assert verdict.reason == (
        "It is more faithful than the champion a@1 (Faithfulness 90.7 against 50.0 on 60 rows, p < 0.01), "
        "and no worse within a margin of 2.5 (ROUGE-L 50.0 against 50.0 on 60 rows, p < 0.01); "
        "it writes 4.0 words against 4.0, copies 0% against 0%, and omits 0% against 0%."
    )
    assert verdict.comparison.metric == "rougeL"
    assert Comparison.gather(tmp_path / "stored", candidate, verdict).verdict == verdict
    assert verdict_on(candidate, rival=Rival(kind="model", name="a@1")).promoted


@pytest.mark.parametrize(
    ("candidate", "failures", "reason"),
    [
        ({"rouge": ROUGE + NOISE - 3}, ["no_worse"], "but loses more than the allowed 2.5 (ROUGE-L 47.0 against"),
        ({"rouge": ROUGE + 4 * NOISE}, ["no_worse"], "rows to rule out a loss of 2.5"),
        ({"text": "lamps go"}, ["no_shortcut"], "from omitting clearly more; it writes 2.0 words against 4.0"),
        ({"text": SOURCE}, ["no_shortcut"], "from copying clearly more; it writes 10.0 words against 4.0, copies 100%"),
        ({"truth": HALF_WRONG}, ["truer"], "It is no better than the champion a@1"),
        ({"truth": [97] * 6 + [*HALF_WRONG[6:]]}, ["truer"], "where the gate needs p < 0.005"),
        ({"reranked_by": "org/judge"}, ["independent_judge"], "the judge that scored its summaries chose them"),
    ],
)
def test_what_holds_back_a_model_without_a_gain(system, verdict_on, candidate, failures, reason):
    verdict = verdict_on(system(**candidate))
    assert failed(verdict) == ["better", *failures]
    assert reason in verdict.reason


def test_the_report_and_the_json_show_both_differences(system, verdict_on, tmp_path):
    candidate = system()
    verdict = verdict_on(candidate)
    contents = replace(reports.contents(tmp_path, [SOURCE]), candidate=candidate, verdict=verdict)
    page = unescape(write_page(contents, tmp_path).path.read_text())
    assert verdict.reason in page
    assert "In faithfulness it is +40.7" in page

    checks = contents.outcome().model_dump(mode="json")["checks"]
    assert all(check["passed"] for check in checks)
    assert [check["name"] for check in checks[2:6]] == ["truer", "no_worse", "no_shortcut", "no_shortcut"]


def test_the_other_checks_hold_for_a_truer_model_too(system, verdict_on):
    assert failed(verdict_on(system(), {"floors": {"rougeL": 51}})) == ["floor"]
    assert failed(verdict_on(system(text="7 red lamps go today"))) == ["as_faithful"]


def test_the_routes_share_each_attempts_level(system, verdict_on):
    candidate = system(truth=HALF_WRONG)
    for tries, level in ((1, 0.05), (3, 0.05 / 16)):
        verdict = verdict_on(candidate, tries=tries)
        assert verdict.first(Better).level + verdict.first(Truer).level == pytest.approx(level)
        assert verdict.first(NoWorse).level == level


def test_a_gain_promotes_without_the_second_routes_checks(system, verdict_on):
    verdict = verdict_on(system(ROUGE + NOISE + 5, HALF_WRONG, SOURCE))
    assert verdict.promoted
    assert verdict.reason.startswith("It beats the champion")


@pytest.mark.parametrize(
    ("candidate", "options"),
    [
        ({}, {"gate": {"max_loss_if_truer": None}}),
        ({}, {"gate": {"min_gain": 0.1}}),
        ({}, {"gate": {"keep_faithful": False}}),
        ({}, {"gate": {"metric": "unsupported"}}),
        ({}, {"rival": Rival(kind="untuned")}),
        ({}, {"rival": Rival(kind="incumbent", name="llm")}),
        ({}, {"job": SameJob(passed=True, relation="user_against_sample")}),
        ({"truth": [97] * 9 + [0] * (ROWS - 9)}, {}),
        ({"judge": "org/another@1234"}, {}),
        ({"reranked_by": "org/judge"}, {}),
    ],
)
def test_where_the_second_route_is_closed_the_first_has_the_whole_level(system, verdict_on, candidate, options):
    verdict = verdict_on(system(**candidate), **options)
    assert not verdict.promoted
    assert verdict.first(Truer) is None
    assert verdict.first(Better).level == 0.05


@pytest.mark.parametrize(
    ("judge", "reranked_by", "promoted"),
    [
        ("org/judge-large@1234", "org/judge", True),
        ("llm@http://127.0.0.1:80/v1", "http://127.0.0.1:80/v1/", False),
    ],
)
def test_only_the_judge_that_chose_closes_the_route(system, judge, reranked_by, promoted):
    pair = Pair(system(judge=judge, reranked_by=reranked_by), system(ROUGE, HALF_WRONG, judge=judge))
    assert decide(pair, CHAMPION, GateSettings()).promoted is promoted


def test_a_judge_in_a_folder_is_known_by_a_relative_path(tiny_model, tmp_path, monkeypatch):
    folder = tiny_model("judge")
    monkeypatch.chdir(folder.parent)
    scoring = pin_metrics(ScoreSettings(metrics=["faithfulness"], judge=folder.name))
    rows = [Prediction(source="send one lamp", references=["a lamp"], text="a lamp")]
    predictions = Predictions(rows=rows, method={"reranked_by": folder.name})
    assert was_chosen_by_its_judge(Evaluation.write(tmp_path, predictions, scoring))


def test_a_reranked_champion_stays_and_the_verdict_says_that_its_judge_flatters_it(system):
    pair = Pair(system(ROUGE + 5, HALF_WRONG), system(reranked_by="org/judge"))
    verdict = decide(pair, CHAMPION, GateSettings())
    assert failed(verdict) == ["as_faithful"]
    assert "another score.judge would be fairer" in verdict.reason


@pytest.mark.parametrize("score", [100, 80])
@pytest.mark.parametrize(("rows", "passed"), [(58, False), (59, True)])
def test_a_few_rows_without_any_loss_do_not_rule_out_a_rare_one(score, rows, passed):
    alike = Metric("mine", "mine").mean_of([score] * rows, "")
    assert is_no_worse(alike, alike, 0.05 * score, level=0.05).passed is passed


def test_a_margin_of_nothing_is_refused():
    with pytest.raises(ValidationError):
        GateSettings(max_loss_if_truer=0)


@pytest.mark.parametrize(("rouge_factor", "doubted"), [(1, 0.5), (0.95, 0)])
def test_equal_models_and_truer_ones_that_lose_the_margin_are_promoted_about_one_time_in_twenty(rouge_factor, doubted):
    chance, gate, rows = np.random.default_rng(0), GateSettings(), 20

    def both(metric, ours, theirs):
        return METRICS_BY_NAME[metric].mean_of(ours, ""), METRICS_BY_NAME[metric].mean_of(theirs, "")

    def is_promoted():
        ours, theirs = chance.normal(50, 3, (2, rows))
        rouge = both("rougeL", rouge_factor * ours, theirs)
        paired = {metric: both(metric, [0] * 2, [0] * 2) for metric in ("gen_words", "copied", "omitted")}
        paired["rougeL"] = rouge
        paired["faithfulness"] = both("faithfulness", *np.where(chance.random((2, rows)) < [[doubted], [0.5]], 3, 97))
        better = is_better(paired_test(*rouge), gate, share=1 - TRUER_SHARE)
        return better.passed or all(check.passed for check in route_checks(paired, gate))

    assert 0.02 <= np.mean([is_promoted() for _ in range(300)]) <= 0.07
