import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from gistline_core.inference.device import Device
from gistline_core.inference.engines import open_engine
from gistline_core.inference.engines.huggingface import TransformersEngine
from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.inference.faithfulness.judge import DOUBT_PER_SPAN, Judge
from gistline_core.inference.families import family_of


def test_a_long_source_is_read_until_a_part_supports_the_sentence(tiny_model):
    class Literal(Judge):
        vocabulary, limit = family_of(tiny_model()).vocabulary(), 120

        def implies(self, pairs):
            return [0.9 if sentence[:-1] in source else 0.1 for source, sentence in pairs]

    source = "hello again today. " * 300 + "send one red lamp now."
    assert Literal().sentence_scores([source], ["red lamp. blue chair. 7 chairs."]) == [
        pytest.approx([90, 10, 10 * DOUBT_PER_SPAN])
    ]


@pytest.fixture
def table():
    Path("rows.csv").write_text(
        "text,summary\nsend 2 red lamps,wants 2 lamps\nsend 2 red lamps,wants 3 lamps\nhello,\n"
    )
    return "rows.csv"


def test_check_with_a_yes_no_judge(cli, table, tiny_model):
    printed = cli("check", table, "--rows", settings={"score.judge": tiny_model()}).out
    rows = list(map(json.loads, printed.splitlines()))
    assert [row["unsupported"] for row in rows] == [[], ["3"], []]
    assert 0 < rows[0]["faithfulness"] < 100
    assert rows[2]["faithfulness"] is None
    assert rows[0]["sentences"] == [
        {"text": "wants 2 lamps", "score": rows[0]["faithfulness"], "evidence": ["send 2 red lamps"]}
    ]
    assert rows[2]["sentences"] == []
    assert cli("check", table, "--json", settings={"score.judge": "null"}).json["unsupported"] == 50
    assert "Not in the source" in cli("check", table, settings={"score.judge": "null"}).out
    sampled = cli("check", table, settings={"score.judge": tiny_model(), "score.judge_rows": 1}).out
    assert "The judge read 1 of the 3 rows." in sampled
    assert sampled.count("–") == 1, "the one judged row has no interval"
    assert "score.judge" in cli("check", table).refusal  # the default one is not downloaded here


def test_check_shows_the_doubted_sentence_and_its_nearest_passage(cli):
    source = "The shop opens at noon. Send 2 red lamps to the shop. Thank you."
    Path("rows.csv").write_text(f"text,summary\n{source},The shop opens at noon. It wants 3 red lamps.\n")
    lines = [
        " ".join(line.split()) for line in cli("check", "rows.csv", settings={"score.judge": "null"}).out.split("\n")
    ]
    assert "% unsupported % copied Words" in lines
    assert "Doubted sentence It wants 3 red lamps." in lines
    assert "Nearest passage Send 2 red lamps to the shop." in lines


def test_both_engines_give_a_judge_the_same_logits(tiny_model):
    family, sources = family_of(tiny_model()), [[5, 6, 7, 1], [9, 1]]
    logits = [
        list(engine.first_logits(sources, [3, 4]))
        for engine in (open_engine(family, "none", Device()), TransformersEngine(family, Device()))
    ]
    assert np.allclose(*logits, atol=1e-4)


def test_check_with_an_entailment_judge(cli, table, tiny_model):
    from transformers import AutoModelForSequenceClassification

    folder = shutil.copytree(tiny_model("bert"), Path("nli"))
    assert "cannot judge" in cli("check", table, settings={"score.judge": folder}).refusal
    model = AutoModelForSequenceClassification.from_pretrained(folder, id2label={0: "contradiction", 1: "entailment"})
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor([1.0, 3.0]).log()
    model.save_pretrained(folder)
    assert cli("check", table, "--json", settings={"score.judge": folder}).json["faithfulness"] == pytest.approx(
        (75 + 75 * DOUBT_PER_SPAN) / 2
    )


def test_a_finding_holds_each_sentence_with_its_spans_and_score():
    finding = check_summary("It costs 40 euros. It comes on Friday.", "It costs 40 euros and comes soon.", [90, 60.004])
    assert [sentence.span for sentence in finding.sentences] == [(0, 18), (19, 38)]
    assert [sentence.unsupported for sentence in finding.sentences] == [[], [(31, 37)]]
    assert finding.confidence == 60


@pytest.mark.parametrize(
    ("summary", "scores", "doubtful"),
    [
        ("It costs 40 euros.", None, False),
        ("It costs 40 euros.", [50], False),
        ("It costs 40 euros.", [49], True),
        ("It costs 45 euros.", None, True),
        ("It costs 45 euros.", [99], True),
        ("", [], True),
        ("", None, False),
    ],
)
def test_a_summary_is_doubtful_if_the_rules_or_the_judge_object(summary, scores, doubtful):
    assert check_summary(summary, "It costs 40 euros.", scores).doubtful is doubtful
