import json
from pathlib import Path

import pytest

METRIC_SCRIPT = """
import datasets
import evaluate


class SameLength(evaluate.Metric):
    def _info(self):
        features = datasets.Features(predictions=datasets.Value("string"), references=datasets.Value("string"))
        return evaluate.MetricInfo(description="", citation="", features=features)

    def _compute(self, predictions, references):
        same = [float(len(a) == len(b)) for a, b in zip(predictions, references)]
        return {"same_length": sum(same) / len(same), "rows": same}
"""


@pytest.fixture
def files(tmp_path):
    texts = {"references": "a b c d\n" * 30, "weak": "a x y z\n\n" * 15, "strong": "a b c z\n" * 30, "short": "a\n"}
    for name, text in texts.items():
        (tmp_path / f"{name}.txt").write_text(text)
    return {name: tmp_path / f"{name}.txt" for name in texts}


def test_one_system_has_its_metrics_at_the_top(cli, files):
    result = cli("score", "--predictions", files["weak"], "--references", files["references"], "--json").json
    assert result["rouge1"] == 12.5
    assert result["gen_len"] == 2
    assert result["rows"] == 30
    assert result["scores"]["rouge1"]["low"] < 12.5 < result["scores"]["rouge1"]["high"]


def test_later_systems_are_tested_against_the_first(cli, files):
    arguments = ["score", "--predictions", files["weak"], files["strong"], "--references", files["references"]]
    test = cli(*arguments, "--json").json["systems"][1]["against_first"]["rouge1"]
    assert test["gain"] == 62.5
    assert test["p_value"] < 0.01
    assert "+62.50" in cli(*arguments).out


def test_a_table_can_hold_both_sides(cli, tmp_path):
    table = tmp_path / "rows.jsonl"
    table.write_text(json.dumps({"prediction": "a b", "targets": ["x", "a b"]}) + "\n")
    assert cli("score", "--predictions", table, "--references", table, "--json").json["rouge2"] == 100


def test_files_of_unequal_length_are_refused(cli, files):
    assert "has 1 rows" in cli("score", "--predictions", files["short"], "--references", files["references"]).refusal


def test_a_further_metric_comes_through_evaluate(cli, files, tmp_path):
    (tmp_path / "same_length").mkdir()
    (tmp_path / "same_length" / "same_length.py").write_text(METRIC_SCRIPT)
    arguments = ["score", "--predictions", files["weak"], "--references", files["references"], "--json"]
    scores = cli(*arguments, settings={"score.extra_metrics": f"[{tmp_path / 'same_length'}]"}).json["scores"]
    for name in ("same_length", "same_length_rows"):
        assert scores[name]["low"] < scores[name]["value"] == 0.5 < scores[name]["high"]


def test_the_published_wmt17_figures(cli, public_data):
    published = {"uedin-nmt": 28.30, "KIT": 26.08, "RWTH-nmt-ensemble": 26.02, "online-F": 15.45}
    folder = public_data / "wmt17-en-de"
    systems = [folder / f"{name}.de" for name in published]
    arguments = ["score", "--predictions", *systems, "--references", folder / "reference.de", "--metric", "bleu"]
    found = cli(*arguments, "--json", settings={"score.metrics": "[bleu]"}).json["systems"]
    assert [system["bleu"] for system in found] == pytest.approx(list(published.values()), abs=0.01)


def test_a_column_is_not_compared_with_itself(cli):
    Path("results.csv").write_text("summary,generated_summary\nthe pump failed,a ferry sank\n")
    both = ("score", "--predictions", "results.csv", "--references", "results.csv", "--json")
    assert "compared with itself" in cli(*both).refusal
    named = cli(*both, "--set", "data.source=generated_summary")
    assert named.json["rouge1"] == 0
    assert "the column generated_summary" in named.err


def test_sentence_marks_are_no_words(cli):
    Path("gold").write_text("<t> it rains . </t> <t> we stay . </t>\n<t> cats sleep . </t>\n")
    Path("ours").write_text("it rains .<n>we stay .\n<t> dogs bark . </t>\n")
    scored = cli("score", "--predictions", "ours", "--references", "gold", "--json").json
    assert scored["rouge1"] == 50
    assert scored["rouge2"] == 50


@pytest.fixture
def score(cli):
    def run(predictions, references, suffix="csv"):
        Path(f"ours.{suffix}").write_text(predictions)
        Path(f"gold.{suffix}").write_text(references)
        return cli("score", "--predictions", f"ours.{suffix}", "--references", f"gold.{suffix}", "--json")

    return run


@pytest.mark.parametrize(
    ("predictions", "references"),
    [
        ("id,prediction\n2,b\n1,a\n", "id,reference\n1,a\n2,b\n"),
        ("Ticket ID,prediction\n2.0,b\n,\n1.0,a\n", "ticket_id,reference\n,\n1,a\n2,b\n"),
        ("run_id,docId,prediction\nx,2,b\nx,1,a\n", "run_id,docId,reference\ny,1,a\ny,2,b\n"),
        ("doc_id,seg_id,prediction\n2,1,c\n1,2,b\n1,1,a\n", "doc_id,seg_id,reference\n1,1,a\n1,2,b\n2,1,c\n"),
        (",article,prediction\n0,two,b\n1,one,a\n", ",article,reference\n0,one,a\n1,two,b\n"),
        ("id,prediction\n1,a\n1,b\n2,c\n", "id,reference\n1,a\n1,b\n2,c\n"),
    ],
)
def test_tables_are_paired_by_what_identifies_their_rows(score, predictions, references):
    assert score(predictions, references).json["rouge1"] == 100


def test_the_scored_texts_are_no_ids(score):
    assert score("b\na\n", "a\nb\n", "txt").json["rouge1"] == 0


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        ("id,prediction\n1,a\n3,b\n", "ours.csv lacks 1 of the 2 ids in gold.csv"),
        ("id,prediction\n1,a\n2,b\n3,c\n", "gold.csv lacks 1 of the 3 ids in ours.csv"),
        ("id,prediction\n1,a\n2,b\n2,c\n", "ours.csv repeats 1 of its ids"),
        ("id\n1\n2\n", "'id' holds ids"),
        ("id,summary,ours\n1,a,x\n2,b,y\n", "'summary' is a copy"),
    ],
)
def test_tables_that_cannot_be_paired_are_refused(score, predictions, cause):
    assert cause in score(predictions, "id,summary\n1,a\n2,b\n").refusal


def test_a_row_without_a_reference_is_left_out(score):
    scored = score("lamp\nparcel\n", "\nparcel\n", "txt")
    assert scored.json["rouge1"] == 100
    assert scored.json["rows"] == 1
    assert "left out 1 × no reference (gold.txt, line 1)" in scored.err
    assert "no row with a reference" in score("lamp\n", "\n", "txt").refusal


@pytest.mark.parametrize(("predictions", "references"), [("a\n\n\n", "a\n"), ("a\n", "a\n\n\n")])
def test_blank_lines_may_be_left_over_at_the_end(score, predictions, references):
    assert score(predictions, references, "txt").json["rouge1"] == 100
