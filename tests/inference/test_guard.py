"""Every output has a confidence, and the guard withholds those below its threshold."""

import shutil
from contextlib import closing

import pytest
import tiny

from gistline_core.config import load_config
from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.inference.faithfulness.guard import confidence
from gistline_core.inference.faithfulness.judge import Judge
from gistline_core.inference.loading import GUARD_CONFIG, open_bundled_model
from gistline_core.inference.manifest import DEFAULT_JUDGE, Decoding, Guard, Manifest, Promise
from gistline_core.models.judges import with_pinned_guard
from gistline_core.models.loading import load_predictor
from gistline_core.serving.batcher import Abandoned, Batcher, Ticket

TEXTS = [row["text"] for row in tiny.order_rows(10, seed=3)]
GERMAN = "der Kunde hat gestern eine rote Lampe bestellt, aber sie ist bis heute leider nicht bei ihm angekommen"
PROMISE = Promise(max_error=0.1, certainty=0.9, labels=100, answered=50, wrong=1, device="cpu")


def manifest(guard=None, task="summarize", **decoding):
    decoding = Decoding(**{"max_new_tokens": 6, "min_new_tokens": 6, "long_inputs": "truncate"} | decoding)
    fixed = {"prefix": "", "base_model": "tiny", "base_revision": "0", "max_source_length": 32, "max_target_length": 8}
    return Manifest(task=task, decoding=decoding, guard=guard, **fixed)


@pytest.fixture
def load(tiny_model):
    """Loads a model that writes random words."""
    return lambda *given, **more: load_predictor(tiny_model("t5-v1_1"), manifest(*given, **more), Device("cpu", 1))


@pytest.fixture
def judge(tiny_model):
    return str(tiny_model("judge"))


@pytest.fixture
def readings(monkeypatch):
    """Each source and summary that a judge reads from now on."""
    read, findings = [], Judge.findings

    def noting(self, sources, summaries):
        read.extend(zip(sources, summaries, strict=True))
        return findings(self, sources, summaries)

    monkeypatch.setattr(Judge, "findings", noting)
    return read


def test_without_a_judge_the_confidence_falls_with_the_probability_and_with_what_the_rules_find():
    supported, invented = (check_summary(f"It costs {price} euros.", "It costs 5 euros.") for price in (5, 7))
    assert 100 >= confidence(supported, 0.9) > confidence(supported, 0.5)
    assert confidence(supported, 0.9) > confidence(invented, 0.9) >= 0


def test_a_score_that_is_not_a_number_gives_no_confidence():
    assert confidence(check_summary("A lamp.", "A lamp."), float("nan")) == 0
    assert confidence(check_summary("It is red. It is new.", "A lamp.", [90, float("nan")]), 0.9) == 0


def test_a_translation_for_which_the_model_wrote_nothing_has_a_confidence(load):
    unreadable, markers = load(task="translate", by_sentence=True).run(["- 你好世界\n- 再见朋友", "1. \n2. "])
    assert unreadable.confidence == 0
    assert markers.confidence == 100


def test_without_a_guard_nothing_is_judged_or_withheld(load, readings):
    outputs = load().run(TEXTS)
    assert all(0 <= output.confidence <= 100 and not output.withheld for output in outputs)
    assert len({output.confidence for output in outputs}) > 1
    assert readings == []


@pytest.mark.parametrize("judged", [False, True])
def test_an_answer_below_the_threshold_is_withheld_and_leaves_no_trace(load, judge, judged):
    judge = judge if judged else None
    drafts = load(Guard(threshold=0, judge=judge)).run(TEXTS)
    threshold = sorted(draft.confidence for draft in drafts)[-2]
    predictor = load(Guard(threshold=threshold, judge=judge))

    below = [draft.confidence < threshold for draft in drafts]
    assert 0 < sum(below) < len(TEXTS)
    expected = [None if is_below else draft.text for draft, is_below in zip(drafts, below, strict=True)]
    assert predictor.predict(TEXTS) == expected
    marked = predictor.run_with_drafts(TEXTS)
    assert [output.text for output in marked] == [draft.text for draft in drafts]
    assert [output.withheld for output in marked] == below

    withheld = predictor.run(TEXTS)[below.index(True)]
    assert withheld.text == ""
    assert withheld.tokens == 0
    assert withheld.confidence == drafts[below.index(True)].confidence
    assert "withheld" in withheld.warnings[0]


@pytest.mark.parametrize("long_inputs", ["truncate", "chunk"])
def test_the_judge_reads_the_final_summary_against_the_whole_source(load, judge, readings, long_inputs):
    long = " ".join(TEXTS[:4])
    (output,) = load(Guard(threshold=0, judge=judge), long_inputs=long_inputs).run([long])
    assert readings == [(long, output.text)]


def test_an_empty_source_is_answered_and_an_unreadable_one_is_withheld(load, judge, readings):
    predictor = load(Guard(threshold=1, judge=judge))
    assert predictor.predict([" ", "顾客想要一盏红色的台灯，请今天寄出。" * 5]) == ["", None]
    assert readings == []


def test_a_language_that_the_judge_cannot_read_never_passes_as_checked(load, judge, readings, monkeypatch):
    monkeypatch.setattr("gistline_core.inference.faithfulness.guard.STOCK_JUDGES", [judge])
    (output,) = load(Guard(threshold=0.01, judge=judge)).run([GERMAN])
    assert output.withheld
    assert "only English" in output.warnings[1]
    assert readings == []


def test_a_judge_that_also_reranks_reads_nothing_twice(load, judge, readings):
    predictor = load(Guard(threshold=0, judge=judge), rerank=3, rerank_judge=judge)
    outputs = predictor.run(TEXTS)
    assert predictor.guard_judge is predictor.rerank_judge
    assert len(readings) == len(set(readings))
    assert {(text, output.text) for text, output in zip(TEXTS, outputs, strict=True)} <= set(readings)


def test_the_guard_asks_its_own_judge_where_another_reranks(load, judge, tmp_path):
    other = shutil.copytree(judge, tmp_path / "other")
    predictor = load(Guard(threshold=0, judge=judge), rerank=3, rerank_judge=str(other))
    reranked = load(rerank=3, rerank_judge=str(other)).predict(TEXTS[:2])
    predictor.guard_judge = lambda sources, summaries: [check_summary("a", "a", [0])] * len(sources)
    assert predictor.predict(TEXTS[:2]) == reranked
    with pytest.raises(InputError, match="when the model is loaded"):
        load(Guard(threshold=0, judge=judge)).run(TEXTS, rerank=2)


def test_a_servers_queue_takes_the_guards_judge(load, judge):
    ticket = Ticket(load(Guard(threshold=50, judge=judge)))
    with closing(Batcher()) as batcher:
        queued = batcher.queued(ticket)
        assert queued.run(TEXTS[:1]) == ticket.predictor.run(TEXTS[:1])
        queued.forward = ticket.predictor.forward
        batcher.abandon(ticket)
        with pytest.raises(Abandoned):
            queued.run(TEXTS[:1])


def test_a_translation_is_guarded_with_no_judge_and_a_masked_model_not_at_all(load, tiny_model):
    guard = manifest(task="translate").with_threshold(99, DEFAULT_JUDGE).guard
    assert guard == Guard(threshold=99)
    assert load(guard, "translate").predict(TEXTS[:1]) == [None]

    filled, whole = load_predictor(tiny_model("bert"), manifest(task="mlm")).run(["send one [MASK]", "send one"])
    assert 0 < filled.confidence < whole.confidence == 100
    with pytest.raises(InputError, match="for summaries and translations"):
        manifest(task="mlm").with_threshold(50, None)


def test_a_new_threshold_ends_the_promise_and_takes_no_endpoint():
    stored = manifest(Guard(threshold=50, judge="acme/judge", promise=PROMISE))
    assert stored.with_threshold(None, None) == stored
    assert stored.with_threshold(70, "acme/judge").guard == Guard(threshold=70, judge="acme/judge")
    assert stored.with_threshold(70, None).guard == Guard(threshold=70)
    assert stored.with_threshold("off", DEFAULT_JUDGE).guard is None
    with pytest.raises(InputError, match="must not send"):
        stored.with_threshold(70, "http://127.0.0.1:1/v1")


def test_another_decoding_device_or_judge_ends_the_promise(load, judge, tmp_path):
    promised = manifest(Guard(threshold=50, promise=PROMISE))
    assert promised.with_decoding(num_beams=1).promise == PROMISE
    assert promised.with_decoding(num_beams=2).guard == Guard(threshold=50)

    assert load(promised.guard).manifest.promise == PROMISE
    elsewhere = Guard(threshold=50, promise=PROMISE.model_copy(update={"device": "cuda"}))
    assert load(elsewhere).manifest.guard == Guard(threshold=50)

    folder = shutil.copytree(judge, tmp_path / "judge")
    pinned = with_pinned_guard(manifest(Guard(threshold=50, judge=str(folder)))).guard.judge
    promised = manifest(Guard(threshold=50, judge=pinned, promise=PROMISE))
    assert with_pinned_guard(promised) == promised
    (folder / "notes.txt").write_text("Trained again.")
    assert with_pinned_guard(promised).promise is None


def test_a_bundle_has_its_stored_guard_or_the_configured_one(tiny_model, judge, tmp_path):
    folder = shutil.copytree(tiny_model("t5-v1_1"), tmp_path / "model")
    manifest(Guard(threshold=100)).write(folder)

    def bundled(config):
        return open_bundled_model(folder, GUARD_CONFIG | config)[0]

    assert bundled({}).predict(TEXTS[:1]) == [None]
    assert bundled({"guard.threshold": "off"}).predict(TEXTS[:1])[0]
    assert bundled({"guard.threshold": 0, "score.judge": judge}).method["guarded_by"] == judge
    with pytest.raises(InputError, match="from 0 to 100"):
        bundled({"guard.threshold": "high"})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["guard.threshold=101"], "less than or equal to 100"),
        (["guard.threshold=true"], "from 0 to 100"),
        (["guard.threshold=50", "guard.max_error=0.1"], "only one"),
        (["guard.max_error=10"], "less than 1"),
    ],
)
def test_wrong_settings_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        load_config(overrides=overrides)
