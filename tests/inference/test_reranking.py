"""Reranking by the judge: which candidate wins, and how little is judged to find it."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import tiny
from huggingface_hub import constants
from pydantic import ValidationError

from gistline_core.config import ModelSettings, ScoreSettings
from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.inference.loading import open_bundled_model
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.inference.outputs import Output
from gistline_core.inference.reranking import Reranker
from gistline_core.models.judges import with_pinned_judge
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import NoRegistry, pin_model
from gistline_core.scoring.judge_pins import open_judge, pin_judge
from gistline_core.serving.batcher import Abandoned, Batcher, Ticket
from gistline_core.serving.bodies import PredictBody

SOURCE = "The customer asked for a red lamp, and the agent offered a blue chair."
GERMAN = "Die Kundin wollte eine rote Lampe kaufen, aber der Verkäufer hat ihr nur einen blauen Stuhl angeboten."
TEXTS = [row["text"] for row in tiny.order_rows(3, seed=7)]
CPU = Device("cpu", 1)
COMMIT = "c0ffee00" * 5


class ScriptedJudge:
    """A judge with a set score for each summary, which notes the summaries of each call."""

    def __init__(self, scores):
        self.scores = scores
        self.calls = []

    def __call__(self, sources, summaries):
        self.calls.append(list(summaries))
        pairs = zip(summaries, sources, strict=True)
        return [check_summary(summary, source, [self.scores.get(summary, 0)] * 9) for summary, source in pairs]


def chosen(judge, *rows, source=SOURCE, only_english=True):
    """The chosen text of each row of candidates, and the rows for which further candidates were made."""
    searched = []

    def further(indices):
        searched.extend(indices)
        return {row: [Output(text) for text in rows[row][1:]] for row in indices}

    first = {row: Output(texts[0]) for row, texts in enumerate(rows)}
    outputs = Reranker(judge, [source] * len(rows), only_english).choose(first, further)
    return [output.text for _, output in sorted(outputs, key=lambda pair: pair[0])], searched


def test_the_next_candidate_is_judged_only_when_the_last_is_doubted():
    judge = ScriptedJudge({"a lamp": 60, "a clock": 55, "a bed": 51, "the best": 99})
    rows = [["a lamp", "the best"], ["a chair", "a clock", "the best"], ["a desk", "a desk", "a rug", "a rug", "a bed"]]
    assert chosen(judge, *rows) == (["a lamp", "a clock", "a bed"], [1, 2])
    assert judge.calls == [["a lamp", "a chair", "a desk"], ["a clock", "a rug"], ["a bed"]]


@pytest.mark.parametrize(
    ("scores", "candidates", "winner"),
    [
        ({"a lamp": 10, "a rug": 40, "a bed": 20}, ["a lamp", "a rug", "a bed"], "a rug"),
        ({}, ["a lamp", "a rug"], "a lamp"),
        ({"7 lamps": 90, "a lamp": 60}, ["7 lamps", "a lamp"], "a lamp"),
        (
            {"a red lamp": 99, "a very red lamp": 60},
            ["it is a red lamp", "a red lamp", "a very red lamp"],
            "a very red lamp",
        ),
        ({"a lamp": 60}, ["", " ", "a lamp"], "a lamp"),
        ({"红灯": 99}, ["顾客想要红灯", "红灯"], "顾客想要红灯"),
    ],
    ids=["all doubted", "a tie", "the rules object", "too short", "empty", "too short without spaces"],
)
def test_which_candidate_wins(scores, candidates, winner):
    assert chosen(ScriptedJudge(scores), candidates, only_english=False)[0] == [winner]


def test_a_judge_of_english_is_given_nothing_else():
    judge = ScriptedJudge({"a rug": 99, GERMAN: 99})
    assert chosen(judge, ["a lamp", "a rug"], source=GERMAN) == (["a lamp"], [])
    assert chosen(judge, ["a lamp", GERMAN])[0] == ["a lamp"]
    assert chosen(judge, ["a lamp", "a rug"], source=GERMAN, only_english=False)[0] == ["a rug"]


def manifest(task="summarize", **decoding):
    lengths = {"max_source_length": 32, "max_target_length": 8}
    decoding = Decoding(max_new_tokens=6, min_new_tokens=6, long_inputs="truncate", **decoding)
    return Manifest(task=task, prefix="", base_model="tiny", base_revision="0", decoding=decoding, **lengths)


@pytest.fixture
def load(tiny_model):
    """Loads a model that writes random words, and that reranks with the tiny judge."""

    def load_model(task="summarize", **decoding):
        decoding = {"rerank": 4, "rerank_judge": str(tiny_model("judge"))} | decoding
        return load_predictor(tiny_model("t5-v1_1"), manifest(task, **decoding), CPU)

    return load_model


@pytest.mark.parametrize(("engine", "decoding"), [("ctranslate2", {}), ("transformers", {"mbr_samples": 2})])
def test_a_doubted_summary_gives_way_to_a_beam(load, engine, decoding):
    predictor = load(**decoding)
    assert predictor.method["engine"] == engine
    plain = predictor.predict(TEXTS[:1], rerank=0)

    predictor.rerank_judge = doubter = ScriptedJudge({})
    assert predictor.predict(TEXTS[:1]) == plain
    first, *others = (text for (text,) in doubter.calls)
    assert [first] == plain
    assert 1 < len(others) <= 4

    predictor.rerank_judge = lambda sources, texts: [check_summary("a", "a", [99 * (texts == others[-1:])])]
    finished = []
    assert [output.text for output in predictor.run(TEXTS[:1], finished.append)] == others[-1:]
    assert sum(finished) == 1


def test_a_servers_requests_are_reranked_as_one_batch_is(load):
    predictor = load()
    real_judge, plain = predictor.rerank_judge, predictor.predict(TEXTS, rerank=0)

    def stern_judge(sources, summaries):
        """Doubts every summary, so that all the beams are made and judged, and the plain ones most."""
        findings = real_judge(sources, summaries)
        return [check_summary("a", "a", [0 if finding.summary in plain else 1]) for finding in findings]

    predictor.rerank_judge = stern_judge
    with closing(Batcher()) as batcher, ThreadPoolExecutor(3) as threads:
        answers = threads.map(lambda text: batcher.queued(Ticket(predictor)).predict([text]), TEXTS)
        served = [text for (text,) in answers]
    assert served == predictor.predict(TEXTS)
    assert served != plain


def test_the_judge_stops_for_an_abandoned_request(load):
    ticket = Ticket(load())
    with closing(Batcher()) as batcher, pytest.raises(Abandoned):
        batcher.abandon(ticket)
        batcher.queued(ticket).rerank_judge([SOURCE], ["a lamp"])


def test_a_request_cannot_ask_for_reranking():
    with pytest.raises(InputError, match="only these keys"):
        PredictBody.from_body(b'{"inputs": ["Hello."], "params": {"rerank": 4}}')


def test_the_method_names_the_judge_which_scoring_shares(load, tiny_model):
    pin = pin_judge(ScoreSettings(judge=str(tiny_model("judge"))), offline=True)
    predictor = load()
    assert predictor.method["reranked_by"] == pin.name
    assert predictor.manifest.decoding.judge_revision == pin.revision
    assert predictor.rerank_judge.__self__ is open_judge(pin, CPU)
    assert "reranked_by" not in load(rerank=0).method


def test_what_cannot_rerank_is_refused(load, tiny_model):
    with pytest.raises(ValidationError, match="must not send"):
        Decoding(rerank_judge="http://127.0.0.1:1/v1")
    with pytest.raises(InputError, match="Only summaries"):
        load("translate")
    with pytest.raises(InputError, match="rerank_judge: There is no model folder"):
        load(rerank_judge="./gone/judge")
    with pytest.raises(InputError, match=r"rerank_judge: .* cannot judge"):
        load(rerank_judge=str(tiny_model("bert")))
    with pytest.raises(InputError, match="when the model is loaded"):
        load(rerank=0).predict(TEXTS, rerank=2)


def test_a_changed_judge_changes_the_decoding(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("judge"), tmp_path / "judge")
    pinned = with_pinned_judge(Decoding(rerank=2, rerank_judge=str(folder)))
    assert with_pinned_judge(pinned) == pinned
    (folder / "notes.txt").write_text("Trained again.")
    assert with_pinned_judge(pinned) != pinned


def test_a_bundle_finds_its_hub_judge_offline(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    model = shutil.copytree(tiny_model("t5-v1_1"), tmp_path / "model")
    stored = manifest(rerank=2, rerank_judge=f"acme/judge@{COMMIT}")
    stored.write(model)
    pin = pin_model(ModelSettings(name=str(model), local_files_only=True), NoRegistry()).run_as(stored)
    with pytest.raises(InputError, match="acme/judge has not been downloaded"):
        pin.fetch(NoRegistry())
    with pytest.raises(InputError, match="rerank_judge: Downloading acme/judge failed"):
        open_bundled_model(model)

    shutil.copytree(tiny_model("judge"), tmp_path / "hub" / "models--acme--judge" / "snapshots" / COMMIT)
    bundled, _ = open_bundled_model(model)
    assert bundled.method["reranked_by"] == "acme/judge"
    assert bundled.predict(TEXTS) == load_predictor(pin.fetch(NoRegistry())).predict(TEXTS)
