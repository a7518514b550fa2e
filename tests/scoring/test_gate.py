import numpy as np
import pyarrow as pa
import pytest

from gistline_core.config.scores import GateSettings, ScoreSettings
from gistline_core.data.rows import SCHEMA, Rows
from gistline_core.scoring.bootstrap import compare, estimate
from gistline_core.scoring.evaluation import Evaluation, Results
from gistline_core.scoring.gate import judge
from gistline_core.scoring.statistics import ratio

NOISE = np.random.default_rng(0).normal(0, 10, 200)
NOISE -= NOISE.mean()
RIVAL = np.linspace(20, 40, 200)


@pytest.fixture
def system(tmp_path_factory):
    def evaluation(values, metric="rougeL", text="A fine summary.", trained_on=(), signature="same"):
        folder, count = tmp_path_factory.mktemp("evaluation"), len(values)
        table = pa.table([list(range(count)), ["source"] * count, [["target"]] * count], schema=SCHEMA)
        with pa.ipc.new_file(folder / "rows.arrow", SCHEMA) as writer:
            writer.write_table(table)
        results = Results([text] * count, [["target"]] * count, {metric: ratio(values, signature)})
        keys = np.array(trained_on, np.uint64)
        return Evaluation.write(folder, Rows(folder / "rows.arrow"), results, keys, ScoreSettings())

    return evaluation


@pytest.mark.parametrize(
    ("gain", "gate", "promoted", "reason"),
    [
        (3, {}, True, "It beats the champion: ROUGE-L 33.0 against 30.0 on 200 test rows (p < 0.01)."),
        (-1, {}, False, "It is no better than the champion"),
        (0.5, {}, False, "Not enough evidence"),
        (0.5, {"level": 0.4}, True, "It beats"),
        (3, {"min_gain": 5}, False, "below the required 5"),
        (3, {"min_gain": 2.5}, False, "Not enough evidence"),
        (3, {"floors": {"rougeL": 35}}, False, "misses the required 35"),
    ],
)
def test_verdicts(system, gain, gate, promoted, reason):
    verdict = judge(system(RIVAL + NOISE + gain), system(RIVAL), "the champion", None, GateSettings(**gate))
    assert verdict.promoted == promoted
    assert reason in verdict.reason


def test_the_rows_needed_follow_the_power_formula():
    comparison = compare("rougeL", ratio(RIVAL + NOISE + 0.5, "").rows, ratio(RIVAL, "").rows)
    assert comparison.rows_needed(0.05, 0) == pytest.approx(((1.645 + 0.842) * NOISE.std() / 0.5) ** 2, rel=0.1)


def test_a_few_rows_never_promote(system):
    verdict = judge(system([90] * 5), system([10] * 5), "the champion", None, GateSettings())
    assert not verdict.promoted
    assert "at least 10 are needed" in verdict.reason


@pytest.mark.parametrize("text", ["", "and then " * 20])
def test_degenerate_outputs_are_refused_whatever_they_score(system, text):
    verdict = judge(system(RIVAL + 9, text=text), system(RIVAL), "the champion", None, GateSettings())
    assert not verdict.promoted
    assert "degenerate" in verdict.reason


def test_losing_to_the_lead_is_said_but_does_not_refuse(system):
    verdict = judge(system(RIVAL + 5), system(RIVAL), "the champion", system(RIVAL + 9), GateSettings())
    assert verdict.promoted
    assert "loses to simply copying the lead sentences (35.0 against 39.0)" in verdict.reason


def test_rows_that_the_champion_was_trained_on_are_left_out(system):
    memorised = system(np.where(np.arange(200) < 50, 100, RIVAL), trained_on=range(50))
    verdict = judge(system(RIVAL + 5), memorised, "the champion", None, GateSettings())
    assert (verdict.promoted, verdict.rows_left_out, verdict.comparison.rows) == (True, 50, 150)
    assert verdict.comparison.gain == pytest.approx(5)


def test_lower_perplexity_is_better_and_only_with_the_same_vocabulary(system):
    gate, rival = GateSettings(metric="perplexity"), system(RIVAL / 10, "perplexity")
    assert judge(system(RIVAL / 11, "perplexity"), rival, "it", None, gate).promoted
    assert not judge(system(RIVAL / 9, "perplexity"), rival, "it", None, gate).promoted
    assert not judge(system(RIVAL / 11, "perplexity", signature="other"), rival, "it", None, gate).promoted


def test_intervals_are_seeded_and_as_wide_as_theory_says():
    measured = {"rougeL": ratio(NOISE, "")}
    score = estimate(measured, seed=1)["rougeL"]
    assert score == estimate(measured, seed=1)["rougeL"]
    assert score.low != estimate(measured, seed=2)["rougeL"].low
    assert score.high - score.low == pytest.approx(2 * 1.96 * NOISE.std() / 200**0.5, rel=0.08)


def test_equally_good_models_are_promoted_about_one_time_in_twenty():
    chance = np.random.default_rng(0)
    trials = [[ratio(100 * chance.beta(2, 4, 15), "").rows for _ in range(2)] for _ in range(1500)]
    promoted = np.mean([compare("rougeL", *pair).p_value <= 0.05 for pair in trials])
    assert 0.035 <= promoted <= 0.06
