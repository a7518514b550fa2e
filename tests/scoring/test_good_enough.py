"""The margin at the gate, and the decision on whether a model can replace an LLM."""

from dataclasses import replace
from html import unescape
from math import comb

import numpy as np
import pytest
import reports

from gistline.cli.run_summary import print_summary
from gistline_core.config import GateSettings, ScoreSettings, load_config
from gistline_core.data.rows import rows_of_predictions
from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.promotion.decision import decision_on
from gistline_core.promotion.gate import decide
from gistline_core.promotion.margin import is_no_worse
from gistline_core.promotion.pair import DOUBTFUL, Pair
from gistline_core.promotion.verdict import GoodEnough, Rival
from gistline_core.report.decision_table import decision_notes, decision_table
from gistline_core.report.pages import write_page
from gistline_core.report.truth import truth_of
from gistline_core.scoring.baselines import are_references, incumbent_predictions, reference_predictions
from gistline_core.scoring.evaluation import SUMMARY_FILE, Evaluation
from gistline_core.scoring.judge_trial import JudgeTrial
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.faithfulness import Faithfulness
from gistline_core.scoring.metrics.metric import Metric
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.scoring.timing import SECONDS_ALONE, Timings

ROWS = 60
ROUGE = 20.5 + np.arange(ROWS)
NOISE = np.tile([-6, 6], ROWS // 2)
SOURCE = "please send the red lamps today, and bill the shop"
SUMMARY = "red lamps go today"
LOGGED = {"written_by": "teacher", "prompt_tokens": "600", "completion_tokens": 100, "response_seconds": "2.5"}
PRICES = {"cost.prompt_tokens": 1, "cost.completion_tokens": 4, "cost.machine_hour": 0.36}
INCUMBENT, CHAMPION = Rival(kind="incumbent", name="llm"), Rival(kind="champion", name="a@1")
WITHOUT_REFERENCES = ["unsupported", "faithfulness", "copied", "gen_words"]


class GivenFaithfulness(Faithfulness):
    """A judge that takes two seconds a row, and doubts the rows whose predictions say so."""

    def measure(self, predictions, settings):
        scores = [3 if doubted else 97 for doubted in predictions.counts("doubted")]
        findings = [
            check_summary(row.text, row.source, [one]) for row, one in zip(predictions.rows, scores, strict=True)
        ]
        return replace(self.mean_of(scores, "judge:org/judge@1|precision:int8"), findings=findings, seconds=2.0)


@pytest.fixture
def system(tmp_path_factory, monkeypatch):
    """An evaluation with the given ROUGE-L for each row, of which the judge doubts the first few."""
    monkeypatch.setitem(METRICS_BY_NAME, "rougeL", Metric("rougeL", "ROUGE-L"))
    monkeypatch.setitem(METRICS_BY_NAME, "faithfulness", GivenFaithfulness("faithfulness", "Faithfulness"))

    def evaluation(rouge=ROUGE, doubted=0, text=SUMMARY, cells=LOGGED, metrics=None, alone=None, **method):
        rows = [
            Prediction(
                source=SOURCE,
                text=text,
                references=[SUMMARY],
                columns=cells,
                counts={"rougeL": score, "doubted": row < doubted} | ({SECONDS_ALONE: alone} if alone else {}),
            )
            for row, score in enumerate(rouge)
        ]
        settings = ScoreSettings(metrics=metrics or ["rougeL", "seconds", *WITHOUT_REFERENCES, "omitted"])
        predictions = Predictions(rows=rows, method=method, seconds=0.5 * len(rows))
        return Evaluation.write(tmp_path_factory.mktemp("evaluation"), predictions, settings)

    return evaluation


@pytest.fixture
def on_logs(system, tmp_path_factory):
    """A model's evaluation together with that of the references, which an LLM wrote."""

    def evaluation(llm_doubted=6, planted=60, caught=50, metrics=WITHOUT_REFERENCES, rouge=ROUGE, **model):
        references = system(rouge, llm_doubted, metrics=metrics, **reference_predictions([]).method)
        trial = JudgeTrial(references=len(rouge), doubted=llm_doubted, planted=planted, caught=caught)
        record = references.summary.model_copy(update={"judge_trial": trial})
        (references.path / SUMMARY_FILE).write_text(record.model_dump_json().replace("{", '{"format_version":2,', 1))
        return system(rouge, **model).with_references(tmp_path_factory.mktemp("both"), references)

    return evaluation


def decision(candidate, settings=None):
    return decision_on(candidate, load_config("summarize", flags=settings).parameters)


@pytest.mark.parametrize(
    ("loss", "promoted", "shown_worse", "reason"),
    [
        (0.5, True, False, "It is no worse than the incumbent (llm) within a margin of 3 (ROUGE-L 49.5 against 50.0"),
        (6, False, True, "It is worse than the incumbent (llm) by more than a margin of 3"),
        (3, False, False, "too few rows to tell whether it is within a margin of 3"),
    ],
)
def test_a_margin_has_three_outcomes(system, loss, promoted, shown_worse, reason):
    verdict = decide(Pair(system(ROUGE + NOISE - loss), system()), INCUMBENT, GateSettings(margin=3))
    check = verdict.first(GoodEnough)
    assert verdict.promoted is promoted
    assert check.shown_worse is shown_worse
    assert (check.rows_needed is None) is (promoted or shown_worse)
    assert reason in verdict.reason


@pytest.mark.parametrize("loss", [2.5, 3.5])
def test_the_rows_that_would_tell_follow_from_the_distance_to_the_margin(system, loss):
    verdict = decide(Pair(system(ROUGE + NOISE - loss), system()), INCUMBENT, GateSettings(margin=3))
    needed = verdict.first(GoodEnough).rows_needed
    assert needed == pytest.approx((2.49 * 6 / 0.5) ** 2, rel=0.1)
    assert f"about {needed} rows would tell" in verdict.reason


def test_a_margin_is_for_a_rival_that_stays_and_never_replaces_a_champion(system):
    pair, gate = Pair(system(ROUGE + NOISE - 0.5), system()), GateSettings(margin=3)
    assert decide(pair, Rival(kind="model", name="a@1"), gate).promoted
    assert not decide(pair, CHAMPION, gate).promoted
    assert not decide(pair, Rival(kind="untuned"), gate).promoted
    assert not decide(pair, INCUMBENT, GateSettings()).promoted


def test_faster_models_lose_one_margin_against_the_incumbent_and_not_one_each(system):
    pair = Pair(system(ROUGE + NOISE - 5), system(ROUGE - 4))
    gate, timings = GateSettings(metric="seconds", margin=3), Timings(ours=[1] * 12, theirs=[2] * 12)
    assert decide(pair, CHAMPION, gate, timings=timings).promoted
    verdict = decide(pair, CHAMPION, gate, timings=timings, incumbent=system(column="llm"))
    assert not verdict.promoted
    assert "it is worse than the incumbent (llm) by more than a margin of 3" in verdict.reason


def test_a_model_that_loses_the_margin_in_rouge_passes_about_one_time_in_twenty():
    chance, rouge = np.random.default_rng(0), METRICS_BY_NAME["rougeL"]
    trials = 100 * chance.beta(2, 4, (600, 2, 20))
    passed = [
        is_no_worse(rouge.mean_of(ours - 5, ""), rouge.mean_of(theirs, ""), 5, 0.05).passed for ours, theirs in trials
    ]
    assert 0.02 <= np.mean(passed) <= 0.06


@pytest.mark.parametrize("rows", [40, 59, 65, 90])
@pytest.mark.parametrize("win_rate", [0, 0.02])
def test_a_model_that_is_doubted_more_by_the_margin_passes_at_most_one_time_in_twenty(rows, win_rate):
    def passes(wins, losses):
        ours, theirs = np.zeros((2, rows))
        theirs[:wins] = ours[wins : wins + losses] = 100
        return is_no_worse(DOUBTFUL.mean_of(ours, ""), DOUBTFUL.mean_of(theirs, ""), 5, 0.05).passed

    loss_rate, rate = win_rate + 0.05, 0
    for wins in range(9 if win_rate else 1):
        losses = 0
        while passes(wins, losses):
            ties = rows - wins - losses
            ways = comb(rows, wins) * comb(rows - wins, losses)
            rate += ways * win_rate**wins * loss_rate**losses * (1 - win_rate - loss_rate) ** ties
            losses += 1
    assert rate <= 0.05


@pytest.mark.parametrize(
    ("run", "quality", "words"),
    [
        ({"doubted": 3}, "good_enough", "no worse than your LLM within a margin of 5 (doubtful summaries, 5% against"),
        ({"doubted": 20}, "worse", "worse than your LLM by more than a margin of 5"),
        ({"doubted": 7}, "too_few_rows", "judged rows (score.judge_rows) would tell"),
        ({"rouge": ROUGE[:8], "llm_doubted": 1}, "too_few_rows", "too few rows"),
        ({"text": SOURCE}, "cannot_tell", "copies clearly more than your LLM (100% against 0%)"),
        ({"text": "red lamps"}, "worse", "says less than your LLM: 2 words against 4"),
        ({"text": "a bill is wanted"}, "worse", "it omits 100%"),
        ({"text": "7 lamps go today"}, "worse", "a number or name that the source lacks"),
        ({"reranked_by": "org/judge"}, "cannot_tell", "chose them"),
        ({"llm_doubted": 45, "doubted": 30}, "cannot_tell", "doubt 75% of the summaries of your LLM itself"),
        ({"planted": 3, "caught": 3}, "cannot_tell", "too few errors could be planted"),
        ({"caught": 5}, "cannot_tell", "caught only 5 of 60"),
        ({"metrics": ["unsupported", "copied", "gen_words"]}, "cannot_tell", "No judge read"),
    ],
)
def test_against_an_llms_own_outputs_only_a_fair_lead_with_the_judge_counts(on_logs, run, quality, words):
    result = decision(on_logs(**run), PRICES)
    assert result.quality == quality
    assert words in result.reason
    assert result.answer.startswith("Keep your LLM") is (quality != "good_enough")
    assert "ROUGE" not in result.reason


@pytest.mark.parametrize(
    ("prices", "cheaper", "answer"),
    [
        (PRICES, True, "good enough to replace your LLM, and cheaper."),
        (PRICES | {"cost.machine_hour": 2}, False, "Keep your LLM: the model is good enough, but no cheaper."),
        ({"cost.machine_hour": 0}, None, "Whether it is cheaper is not known."),
        ({}, None, "Whether it is cheaper is not known."),
    ],
)
def test_cheaper_is_claimed_only_by_the_prices(on_logs, prices, cheaper, answer):
    result = decision(on_logs(), prices)
    assert result.cheaper is cheaper
    assert result.answer.endswith(answer)


def test_time_and_cost_count_the_judge_once_and_say_how_they_were_measured(on_logs):
    result = decision(on_logs(), PRICES)
    assert decision_table(result)[-2:] == [
        ("Time for one answer", "2.5 s when answering many at once, of which 2 s for checking it", "2.5 s"),
        ("Cost of 1,000 answers", "0.25", "1"),
    ]
    assert "only above 360 answers an hour" in " ".join(decision_notes(result))

    reranking = decision(on_logs(alone=3, reranked_by="org/other"), PRICES)
    assert decision_table(reranking)[-2][1] == "3 s"
    assert reranking.model.cost_of_1000 == pytest.approx(0.05)


@pytest.mark.parametrize("cell", [None, "", "n/a", "nan", 0, -1, [1]])
def test_what_the_logs_lack_is_unknown(on_logs, cell):
    cells = dict.fromkeys(LOGGED, cell) | {"written_by": "teacher"}
    result = decision(on_logs(cells=cells), PRICES)
    assert result.cheaper is None
    assert [line[2].partition(":")[0] for line in decision_table(result)[-2:]] == ["unknown", "unknown"]


def test_without_an_llm_there_is_no_decision(on_logs):
    assert decision(on_logs(cells={"prompt_tokens": 5})) is None


def test_a_teachers_text_beside_a_persons_is_compared_in_the_gates_metric(system, tmp_path):
    cells = {"teacher_summary": "lamps go"}
    references = system(metrics=WITHOUT_REFERENCES)
    system(column="teacher_summary").path.rename(references.path / "incumbent")
    result = decision(system(ROUGE + NOISE, cells=cells).with_references(tmp_path, references))
    assert result.answer.startswith("The model is good enough to replace your LLM")
    assert "within a margin of 2.5 (ROUGE-L 50.0 against 50.0" in result.reason


@pytest.mark.parametrize(
    ("column", "cells", "texts", "is_references"),
    [
        ("llm", [{"llm": "A lamp!"}, {"llm": "a lamp"}, {"llm": "lamps"}], ["A lamp!", "a lamp", "lamps"], True),
        ("llm", [{"llm": "a lamp"}, {"llm": "lamps"}, {}], ["a lamp", "lamps", ""], False),
        ("the_target", [{}, {}], ["a lamp", "a lamp"], True),
        ("teacher_summary", [LOGGED, LOGGED, {"teacher_summary": "lamps"}], ["a lamp", "a lamp", ""], True),
        ("teacher_summary", [LOGGED, {"teacher_summary": "lamps"}], ["", "lamps"], False),
    ],
)
def test_an_incumbent_is_known_to_be_the_references(tmp_path, column, cells, texts, is_references):
    records = [{"source": SOURCE, "targets": ["a lamp"], **row} for row in cells]
    predictions = incumbent_predictions(rows_of_predictions(records, tmp_path / "rows.arrow"), column)
    assert [row.text for row in predictions.rows] == texts
    assert are_references(predictions.method) is is_references


def test_another_task_cannot_be_compared_with_its_references(system, tmp_path):
    predictions = reference_predictions([{"source": SOURCE, "targets": [SUMMARY]}] * ROWS)
    references = Evaluation.write(tmp_path, predictions, ScoreSettings().model_copy(update={"metrics": []}))
    verdict = decide(Pair(system(metrics=["rougeL"]), references), INCUMBENT, GateSettings(max_slice_drop=1))
    assert not verdict.promoted
    assert verdict.reason.startswith("No score compares it fairly")


def test_a_verdict_says_that_slices_were_not_compared_with_the_references(system):
    pair = Pair(system(), system(metrics=WITHOUT_REFERENCES, **reference_predictions([]).method))
    remark = "gate.max_slice_drop was not applied, since the incumbent (llm) has no ROUGE-L"
    assert remark in decide(pair, INCUMBENT, GateSettings(max_slice_drop=1)).reason
    assert remark not in decide(pair, INCUMBENT, GateSettings()).reason


def test_a_teachers_doubted_references_do_not_lower_the_estimates_upper_end(on_logs):
    peoples, teachers = (truth_of(on_logs(20, doubted=20, cells=cells)) for cells in ({}, LOGGED))
    assert teachers.wrong.high > peoples.wrong.high
    assert "may be wrong themselves" in teachers.text


def test_the_report_and_the_terminal_show_the_decision(on_logs, tmp_path, capsys):
    candidate = on_logs(doubted=20)
    contents = replace(reports.contents(tmp_path, [SOURCE]), candidate=candidate, decision=decision(candidate))
    header = unescape(write_page(contents, tmp_path).path.read_text()).partition("</header>")[0]
    print_summary(contents.result(run_id="1"))
    for text in (header, " ".join(capsys.readouterr().out.split())):
        assert "Keep your LLM." in text
        assert "unknown: set cost.machine_hour" in text
        assert "measure agreement with the teacher" in text
