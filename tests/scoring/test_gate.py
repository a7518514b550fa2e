import json
import shutil

import numpy as np
import pytest

from gistline_core.config import GateSettings, ScoreSettings, load_config
from gistline_core.errors import InputError
from gistline_core.promotion.explanation import explain
from gistline_core.promotion.gate import Pair, decide, is_better, is_faster
from gistline_core.promotion.tries import are_mostly_the_same, level_for, sketch_of
from gistline_core.promotion.verdict import (
    BeatsLead,
    EnoughRows,
    Judged,
    Rival,
    SameJob,
    SliceHolds,
    Supported,
    Verdict,
)
from gistline_core.scoring.bootstrap import PairedTest, estimate, paired_test
from gistline_core.scoring.evaluation import SUMMARY_FILE, Evaluation
from gistline_core.scoring.metrics import METRICS_BY_NAME
from gistline_core.scoring.metrics.faithfulness import rows_to_judge
from gistline_core.scoring.metrics.metric import Metric, Scoring
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.scoring.preparation import pin_metrics
from gistline_core.scoring.timing import Timings
from gistline_core.tasks import TASKS

NOISE = np.random.default_rng(0).normal(0, 10, 200)
NOISE -= NOISE.mean()
RIVAL = np.linspace(20, 40, 200)


def ratio(values):
    return METRICS_BY_NAME["rougeL"].mean_of(values, "")


def against_champion(candidate, champion, gate, lead=None):
    return decide(Pair(candidate, champion), Rival(kind="champion", name="a@1"), gate, lead)


@pytest.fixture
def system(tmp_path_factory, monkeypatch):
    """An evaluation whose rows have the given values."""
    monkeypatch.setitem(METRICS_BY_NAME, "rougeL", Metric("rougeL", "ROUGE-L"))

    def evaluation(values, metric="rougeL", text="A fine summary.", trained_on=(), signature="same"):
        rows = [
            Prediction(
                text=text,
                references=["target"],
                seen=row in trained_on,
                counts={"rougeL": value, "loss": value / 10, "masks": 1},
            )
            for row, value in enumerate(values)
        ]
        predictions = Predictions(rows=rows, masking=signature)
        return Evaluation.write(tmp_path_factory.mktemp("evaluation"), predictions, ScoreSettings(metrics=[metric]))

    return evaluation


@pytest.mark.parametrize(
    ("gain", "gate", "promoted", "reason"),
    [
        (3, {}, True, "It beats the champion a@1: ROUGE-L 33.0 against 30.0 on 200 test rows (p < 0.01)."),
        (-11, {}, False, "It is worse than the champion a@1: ROUGE-L 19.0 against 30.0"),
        (-1, {}, False, "It is behind the champion a@1, though that could be chance"),
        (0, {}, False, "It is no better than the champion"),
        (0.15, {}, False, "and the two are about level."),
        (0.5, {}, False, "Not enough evidence"),
        (0.5, {"level": 0.4}, True, "It beats"),
        (3, {"min_gain": 5}, False, "below the required 5"),
        (3, {"min_gain": 2.5}, False, "Not enough evidence"),
        (3, {"floors": {"rougeL": 35}}, False, "misses the required 35"),
    ],
)
def test_verdicts(system, gain, gate, promoted, reason):
    verdict = against_champion(system(RIVAL + NOISE + gain), system(RIVAL), GateSettings(**gate))
    assert verdict.promoted == promoted
    assert reason in verdict.reason


def test_the_rows_needed_follow_the_power_formula():
    comparison = paired_test(ratio(RIVAL + NOISE + 0.5), ratio(RIVAL))
    assert comparison.rows_needed(0.05, 0) == pytest.approx(((1.645 + 0.842) * NOISE.std() / 0.5) ** 2, rel=0.1)


def test_a_few_rows_never_promote(system):
    verdict = against_champion(system([90] * 5), system([10] * 5), GateSettings())
    assert not verdict.promoted
    assert "at least 10 are needed" in verdict.reason


@pytest.mark.parametrize("text", ["", "and then " * 20])
def test_degenerate_outputs_are_refused_whatever_they_score(system, text):
    verdict = against_champion(system(RIVAL + 9, text=text), system(RIVAL), GateSettings())
    assert not verdict.promoted
    assert "degenerate" in verdict.reason


def test_against_a_champion_losing_to_the_lead_is_said_but_does_not_refuse(system):
    verdict = against_champion(system(RIVAL + 5), system(RIVAL), GateSettings(), system(RIVAL + 9))
    assert verdict.promoted
    assert "loses to simply copying the lead sentences (35.0 against 39.0)" in verdict.reason


def test_rows_that_the_champion_was_trained_on_are_left_out(system):
    memorised = system(np.where(np.arange(200) < 50, 100, RIVAL), trained_on=range(50))
    verdict = against_champion(system(RIVAL + 5), memorised, GateSettings())
    assert verdict.promoted is True
    assert verdict.first(EnoughRows).rows_left_out == 50
    assert verdict.comparison.rows == 150
    assert verdict.comparison.gain == pytest.approx(5)


def test_lower_perplexity_is_better_and_only_with_the_same_vocabulary(system):
    gate, rival = GateSettings(metric="perplexity"), system(RIVAL, "perplexity")
    assert against_champion(system(RIVAL / 1.1, "perplexity"), rival, gate).promoted
    assert not against_champion(system(RIVAL / 0.9, "perplexity"), rival, gate).promoted
    assert not against_champion(system(RIVAL / 1.1, "perplexity", signature="other"), rival, gate).promoted


def test_intervals_are_seeded_and_as_wide_as_theory_says():
    measured = {"rougeL": ratio(NOISE)}
    score = estimate(measured, seed=1)["rougeL"]
    assert score == estimate(measured, seed=1)["rougeL"]
    assert score.low != estimate(measured, seed=2)["rougeL"].low
    assert score.high - score.low == pytest.approx(2 * 1.96 * NOISE.std() / 200**0.5, rel=0.08)


def test_equally_good_models_are_promoted_about_one_time_in_twenty():
    chance = np.random.default_rng(0)
    trials = [[ratio(100 * chance.beta(2, 4, 15)) for _ in range(2)] for _ in range(1500)]
    promoted = np.mean([paired_test(*pair).p_value <= 0.05 for pair in trials])
    assert 0.035 <= promoted <= 0.06


def test_later_tries_need_more_and_growing_test_rows_are_the_same_rows():
    assert level_for(0.05, 1) == 0.05
    assert sum(level_for(0.05, tries) for tries in range(2, 21)) < 0.025
    test = PairedTest(
        metric="rougeL", rows=99, ours=2, theirs=1, gain=1, low=0, high=2, standard_error=0.5, p_value=0.02
    )
    assert [is_better(test, GateSettings(), tries).passed for tries in (1, 2)] == [True, False]
    before, grown, other = (sketch_of(map(str, rows)) for rows in (range(300), range(330), range(300, 600)))
    assert are_mostly_the_same(before, grown) is True
    assert are_mostly_the_same(before, other) is False


def test_a_verdict_keeps_every_failed_check_with_its_numbers(system):
    gate = GateSettings(floors={"rougeL": 35})
    verdict = against_champion(system(RIVAL - 1, text=""), system(RIVAL), gate)
    failed = {check.name: check for check in verdict.checks if not check.passed}
    assert list(failed) == ["better", "not_degenerate", "floor"]
    assert failed["better"].comparison.gain == pytest.approx(-1)
    assert failed["floor"].value == pytest.approx(29)
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


@pytest.mark.parametrize("value", ["Ms O'Neil", 'a "quoted" name', "x" * 100])
def test_a_verdict_without_quotes_hides_a_slices_value(value):
    numbers = {"metric": "rougeL", "rows": 12, "ours": 20, "theirs": 30, "max_drop": 5}
    check = SliceHolds(passed=False, column="patient", value=value, **numbers)
    verdict = Verdict(rival=Rival(kind="untuned"), checks=[check])
    assert value[:8] in explain(verdict)
    assert explain(verdict, quote=False) == (
        "It is worse than the untuned model where patient is …: ROUGE-L 20.0 against 30.0 on 12 rows, "
        "beyond the allowed 5."
    )


@pytest.mark.parametrize(("lead_gain", "promoted"), [(0.5, True), (4, False)])
def test_a_first_model_is_refused_only_if_it_clearly_loses_to_the_lead(system, lead_gain, promoted):
    pair = Pair(system(RIVAL + 5), system(RIVAL))
    verdict = decide(pair, Rival(kind="untuned"), GateSettings(), system(RIVAL + 5 + NOISE + lead_gain))
    assert verdict.promoted is promoted
    assert verdict.first(BeatsLead).passed is promoted
    assert verdict.reason.count("loses to simply copying") == 1


@pytest.mark.parametrize(("ours", "references", "passed"), [(60, 0, False), (4, 0, True), (30, 30, True)])
def test_a_first_model_may_invent_about_as_often_as_the_references(tmp_path, ours, references, passed):
    texts = ["Send the lamps.", "Send 7 lamps."]
    rows = [
        Prediction(source="Send the lamps.", text=texts[row < ours], references=[texts[row < references]])
        for row in range(60)
    ]
    model = Evaluation.write(tmp_path, Predictions(rows=rows), ScoreSettings(metrics=["rougeL", "unsupported"]))
    assert decide(Pair(model, model), Rival(kind="untuned"), GateSettings()).first(Supported).passed is passed


def test_a_descriptive_metric_decides_nothing(tmp_path_factory):
    def system(text):
        rows = [Prediction(source="send the red lamps today", text=text, references=["red lamps"])] * 30
        settings = ScoreSettings(metrics=["rougeL", "unsupported", "copied", "gen_words", "omitted"])
        return Evaluation.write(tmp_path_factory.mktemp("evaluation"), Predictions(rows=rows), settings)

    verdict = against_champion(system("the red lamps"), system("lamps that are red were asked for"), GateSettings())
    assert verdict.promoted
    assert [check.metric for check in verdict.checks if check.name == "as_faithful"] == ["unsupported"]


@pytest.mark.parametrize(
    "setting",
    [{"gate.metric": "omitted"}, {"gate.floors": {"copied": 50}}, {"train.metric_for_best_model": "gen_words"}],
)
def test_nothing_can_be_chosen_by_a_descriptive_metric(setting):
    with pytest.raises(InputError, match=r"only describes|no metric gen_words in validation"):
        TASKS["summarize"].prepare(load_config("summarize", flags=setting).parameters)


@pytest.mark.parametrize(("gain", "standing"), [(9, "behind"), (1, "ahead of")])
def test_the_incumbent_is_mentioned_beside_a_champion(system, gain, standing):
    pair = Pair(system(RIVAL + 5), system(RIVAL))
    verdict = decide(pair, Rival(kind="champion", name="a@1"), GateSettings(), incumbent=system(RIVAL + gain))
    assert verdict.promoted
    assert f"it is {standing} the incumbent" in verdict.reason
    assert f"ROUGE-L 35.0 against {30 + gain}.0 on 200 rows" in verdict.reason


def test_only_a_saving_of_time_beyond_the_noise_promotes():
    chance = np.random.default_rng(0)

    def share_promoted(seconds):
        rounds = chance.lognormal(sigma=0.2, size=(100, 2, 12))
        timings = [Timings(ours=seconds * ours, theirs=theirs) for ours, theirs in rounds]
        return np.mean([is_faster(one, GateSettings()).passed for one in timings])

    assert share_promoted(1) <= 0.02
    assert share_promoted(0.5) >= 0.95
    assert not is_faster(Timings(ours=[0.95] * 12, theirs=[1] * 12), GateSettings()).passed


def test_a_single_timing_never_promotes(tmp_path_factory):
    def timed(seconds):
        predictions = Predictions.of(["A summary."] * 30, [["target"]] * 30).model_copy(update={"seconds": seconds})
        return Evaluation.write(tmp_path_factory.mktemp("timed"), predictions, ScoreSettings(metrics=["seconds"]))

    verdict = against_champion(timed(0.9), timed(1), GateSettings(metric="seconds"))
    assert not verdict.promoted
    assert "a single timing could be noise" in verdict.reason


def test_the_judged_rows_stay_when_a_row_is_added():
    def judged(numbers):
        rows = [Prediction(source=f"order {number}", references=["a"], text="a") for number in numbers]
        return {numbers[row] for row in rows_to_judge(Predictions(rows=rows), Scoring())}

    before = judged(range(1, 300))
    assert len(before) == 40
    assert judged(range(300)) - before <= {0}
    assert judged(range(299, 0, -1)) == before


def test_more_rows_are_judged_against_a_champion_unless_the_user_chose(tiny_model):
    for asked, first, later in (("auto", 40, 200), (40, 40, 40), (None, None, None)):
        settings = ScoreSettings(metrics=["faithfulness"], judge=str(tiny_model("judge")), judge_rows=asked)
        scoring = pin_metrics(settings)
        assert scoring.judge_rows == first
        assert scoring.against_champion(settings).judge_rows == later


def test_a_judges_scores_in_two_precisions_are_not_paired(tiny_model, tmp_path):
    scoring = pin_metrics(ScoreSettings(metrics=["rougeL", "faithfulness"], judge=str(tiny_model("judge"))))
    rows = [Prediction(source="send one lamp", references=["a lamp"], text="a lamp")] * 3
    (tmp_path / "ours").mkdir()
    ours = Evaluation.write(tmp_path / "ours", Predictions(rows=rows), scoring)
    theirs = Evaluation(shutil.copytree(ours.path, tmp_path / "theirs"))
    stored = json.loads((theirs.path / SUMMARY_FILE).read_text())
    score = stored["scores"]["faithfulness"]
    score["signature"] = score["signature"].replace("precision:", "precision:another-")
    (theirs.path / SUMMARY_FILE).write_text(json.dumps(stored))

    assert against_champion(ours, ours, GateSettings()).first(Judged).passed
    verdict = against_champion(ours, theirs, GateSettings())
    assert not verdict.first(Judged).passed
    assert "as_faithful" not in [check.name for check in verdict.checks]


@pytest.mark.parametrize(("relation", "promoted"), [("same_data", False), ("user_against_sample", True)])
def test_a_missing_judge_protects_any_champion_but_the_samples(tmp_path_factory, relation, promoted):
    def evaluation(text):
        scoring = Scoring(metrics=["rougeL"], judge_missing=True)
        return Evaluation.write(tmp_path_factory.mktemp("one"), Predictions.of([text] * 20, [["a lamp"]] * 20), scoring)

    pair = Pair(evaluation("a lamp"), evaluation("a chair"))
    job = SameJob(passed=True, relation=relation)
    assert decide(pair, Rival(kind="champion", name="a@1"), GateSettings(), job=job).promoted is promoted
