"""What each route gives for an answer that the guard withholds, and how a request can affect the guard's promise."""

import openai
import pytest

from gistline_core.data.server_records import Feedback, oldest_first
from gistline_core.inference.manifest import Guard, Promise

PROMISE = Promise(max_error=0.1, certainty=0.9, labels=100, answered=50, wrong=1, device="cpu")
DRAFT = "customer"
"""A word of every summary that the model writes, and of no source."""


def asking(text, **options):
    return {"model": "gpt-4o", "messages": [{"role": "user", "content": text}], **options}


@pytest.fixture
def promising(served, guarded):
    manifest = served.predictor.manifest
    served.predictor.manifest = manifest.with_guard(manifest.guard.model_copy(update={"promise": PROMISE}))


def test_the_own_routes_mark_each_row_and_hold_no_draft(start, served, guarded, answers, tmp_path):
    server = start(record=tmp_path)
    texts = [guarded.trusted[0], guarded.doubtful[0], ""]
    given, withheld, empty = server.predict(*texts)["results"]
    assert given["text"] == answers[texts[0]]
    assert withheld["text"] == empty["text"] == ""
    assert 0 < withheld["confidence"] < served.predictor.manifest.guard.threshold < given["confidence"]
    assert [result["withheld"] for result in (given, withheld, empty)] == [False, True, False]
    assert [result["answered_by"] for result in (given, withheld, empty)] == ["model", None, "model"]

    mlflows = server.post("/invocations", {"inputs": texts}).json()
    assert mlflows["predictions"] == [given["text"], None, ""]
    assert mlflows["withheld"] == [False, True, False]
    assert mlflows["answered_by"] == ["model", None, "model"]
    assert mlflows["confidence"] == pytest.approx([given["confidence"], withheld["confidence"], 100], abs=0.1)

    assert DRAFT not in str(withheld)
    records = [line for path in tmp_path.glob("*.jsonl") for line in path.read_text().splitlines()]
    assert [DRAFT in line for line in records] == [True, False, False] * 2
    assert server.gauge('gistline_withheld_total{model="orders@1"}') == 2


def test_an_unchanged_application_gets_an_error_that_it_does_not_retry(start, guarded, tmp_path):
    server = start(record=tmp_path)
    client, text = server.openai, guarded.doubtful[0]
    for stream in (False, True):
        for create, request in (
            (client.chat.completions.create, asking(text)),
            (client.responses.create, {"model": "gpt-4o", "input": text}),
        ):
            with pytest.raises(openai.UnprocessableEntityError, match="is withheld") as raised:
                create(**request, stream=stream)
            assert raised.value.code == "answer_withheld"
            reply = raised.value.response.json()
            assert reply["withheld"] is True
            assert reply["answered_by"] is None
            assert 0 < reply["confidence"] < 100
            assert DRAFT not in raised.value.response.text
    assert server.gauge('gistline_texts_total{model="orders@1"}') == 4

    assert server.post("/feedback", {"id": reply["id"], "target": "a lamp"}).ok
    ((correction, *_),) = oldest_first(tmp_path, Feedback)
    assert correction.source == text
    assert correction.text == ""


def test_openais_answers_and_streams_have_the_confidence(start, guarded):
    client, text = start().openai, guarded.trusted[0]
    *_, completed = client.responses.create(model="gpt-4o", input=text, stream=True)
    replies = [
        client.chat.completions.create(**asking(text)),
        *client.chat.completions.create(**asking(text), stream=True),
        client.responses.create(model="gpt-4o", input=text),
        completed.response,
    ]
    for reply in replies:
        assert 0 < reply.confidence < 100
        assert reply.withheld is False
        assert reply.answered_by == "model"


@pytest.mark.parametrize(("judge", "shown"), [("/home/anna/judge@1f", "judge@1f"), ("org/judge@1f", "org/judge@1f")])
def test_health_does_not_say_where_a_judges_folder_is(start, served, judge, shown):
    server = start(token="token")
    served.predictor.manifest = served.predictor.manifest.with_guard(Guard(threshold=50, judge=judge))
    assert server.get("/health").json()["guard"]["judge"] == shown


def test_parameters_that_would_end_the_promise_are_refused(start, guarded, promising):
    server = start()
    assert server.get("/health").json()["guard"]["promise"]["max_error"] == 0.1
    for route in ("/predict", "/invocations"):
        refused = server.post(route, {"inputs": guarded.trusted[0], "params": {"num_beams": 2}})
        assert refused.status_code == 400
        assert refused.json()["error"]["param"] == "params.num_beams"
        assert server.post(route, {"inputs": guarded.trusted[0], "params": {"num_beams": 1}}).ok


def test_a_promised_answer_is_given_whole_or_not_at_all(start, guarded, promising, answers):
    chat, text = start().openai.chat.completions, guarded.trusted[0]
    length = len(answers[text].split())
    fitting = chat.create(**asking(text, max_tokens=length, stop="never"))
    assert fitting.choices[0].message.content == answers[text]
    assert fitting.choices[0].finish_reason == "stop"

    for options in ({"max_tokens": length - 1}, {"stop": " wants"}):
        with pytest.raises(openai.UnprocessableEntityError, match="would cut it short") as raised:
            chat.create(**asking(text, **options))
        assert DRAFT not in raised.value.response.text
