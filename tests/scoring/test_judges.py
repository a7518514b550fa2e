import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch

import gistline
from gistline_core.config import ScoreSettings
from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.inference.engines import open_engine
from gistline_core.inference.engines.huggingface import TransformersEngine
from gistline_core.inference.english import is_english
from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.inference.faithfulness.judges import PROBE_FALSE_CLAIM, PROBE_TEXT, PROBE_TRUE_CLAIM
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Decoding
from gistline_core.models.judges import with_pinned_judge
from gistline_core.scoring.metrics.faithfulness import rows_to_judge
from gistline_core.scoring.metrics.metric import Scoring
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.scoring.preparation import for_language, pin_metrics


@pytest.fixture
def table():
    Path("rows.csv").write_text(
        "text,summary\nsend 2 red lamps,wants 2 lamps\nsend 2 red lamps,wants 3 lamps\nhello,\n"
    )
    return "rows.csv"


def test_check_with_a_yes_no_judge(cli, table, tiny_model):
    printed = cli("check", table, "--rows", settings={"score.judge": tiny_model("judge")}).out
    rows = list(map(json.loads, printed.splitlines()))
    assert [row["unsupported"] for row in rows] == [[], ["3"], []]
    assert 0 <= rows[0]["faithfulness"] <= 100
    assert rows[2]["faithfulness"] is None
    assert rows[0]["sentences"] == [
        {"text": "wants 2 lamps", "score": rows[0]["faithfulness"], "evidence": ["send 2 red lamps"]}
    ]
    assert rows[2]["sentences"] == []
    assert cli("check", table, "--json", settings={"score.judge": "null"}).json["unsupported"] == 50
    by_rules = cli("check", table, "--rows", settings={"score.judge": "null"}).out.splitlines()[0]
    assert json.loads(by_rules)["sentences"][0]["evidence"] == ["send 2 red lamps"]
    assert "Not in the source" in cli("check", table, settings={"score.judge": "null"}).out
    sampled = cli("check", table, settings={"score.judge": tiny_model("judge"), "score.judge_rows": 1}).out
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


def test_a_judge_of_ones_own_is_tried_on_the_device_that_it_will_run_on(tiny_model, monkeypatch):
    devices, judge = [], str(tiny_model("judge"))
    for module in ("scoring.judge_pins", "models.judges"):
        monkeypatch.setattr(f"gistline_core.{module}.load_judge", lambda _, device: devices.append(device.kind))
        monkeypatch.setattr(f"gistline_core.{module}.resolve_device", lambda: Device("cuda"))
    for device in (None, Device("cpu")):
        pin_metrics(ScoreSettings(metrics=["faithfulness"], judge=judge), device=device)
        with_pinned_judge(Decoding(rerank=2, rerank_judge=judge), trial=True, device=device)
    assert devices == ["cuda", "cuda", "cpu", "cpu"]


def test_a_model_that_cannot_tell_true_from_false_is_refused(cli, table, tiny_model):
    assert "it gives a true sentence" in cli("check", table, settings={"score.judge": tiny_model()}).refusal
    assert "cannot judge" in cli("check", table, settings={"score.judge": tiny_model("bert")}).refusal


def test_check_with_an_entailment_judge(cli, tiny_model):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    folder = shutil.copytree(tiny_model("bert"), Path("nli"))
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(folder, id2label={0: "contradiction", 1: "entailment"})
    claims = [PROBE_TRUE_CLAIM, PROBE_FALSE_CLAIM]
    inputs = AutoTokenizer.from_pretrained(folder)([PROBE_TEXT] * 2, claims, padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(60):
        optimizer.zero_grad()
        model(**inputs, labels=torch.tensor([1, 0])).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)

    rows = [{"text": PROBE_TEXT, "summary": claim} for claim in claims]
    scores = [row["faithfulness"] for row in gistline.check(rows, settings={"score.judge": str(folder)}).rows]
    expected = 100 * model(**inputs).logits.softmax(-1)[:, 1]
    assert scores == pytest.approx(expected.tolist(), abs=0.01)


GERMAN = {"text": "Der Kunde hat 3 Lampen bestellt, und sie sind nicht angekommen.", "summary": "Es fehlen 4 Lampen."}


def test_the_default_judge_gives_no_score_in_another_language(cli):
    tiny.write_rows(Path("rows.jsonl"), [GERMAN])
    run = cli("check", "rows.jsonl", "--rows")
    assert "reads only English" in run.err
    assert run.json["faithfulness"] is None
    assert run.json["unsupported"] == ["4"]

    with pytest.raises(InputError, match="reads only English"):
        for_language(ScoreSettings(metrics=["faithfulness"]), [tuple(GERMAN.values())], needed=["faithfulness"])


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("José Hernández García, of São Paulo, paid €40.", True),
        ("Nguyễn Thị Hương was refunded €40.", True),
        ("3f2a9c1e-77b4-4d0e-9a51-0c6f1b2d8e47 https://example.org/ab/zqx?id=7 login fails", True),
        ("Pt c/o CP x3d, SOB, HTN, DM2, metformin 500mg bid", True),
        ("El cliente pidió tres lámparas y no han llegado.", False),
        ("Клиент заказал три лампы.", False),
        ("客户订了3盏灯，但是还没有到。", False),
    ],
)
def test_names_and_ids_do_not_make_a_text_foreign(text, english):
    assert is_english(text) is english


def test_only_the_default_judge_skips_the_rows_in_another_language():
    sources = [GERMAN["text"], "The customer ordered 3 lamps, and they have not arrived."]
    rows = Predictions(rows=[Prediction(source=source, references=["3"], text="3") for source in sources])
    assert rows_to_judge(rows, Scoring()) == [1]
    assert rows_to_judge(rows, Scoring(judge="some/multilingual-judge")) == [0, 1]


def test_a_finding_holds_each_sentence_with_its_spans_and_score():
    finding = check_summary("It costs 40 euros. It comes on Friday.", "It costs 40 euros and comes soon.", [90, 60.004])
    assert [sentence.span for sentence in finding.sentences] == [(0, 18), (19, 38)]
    assert [sentence.unsupported for sentence in finding.sentences] == [[], [(31, 37)]]
    assert finding.confidence == 60
    assert [sentence.evidence for sentence in finding.sentences] == [[], []]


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
