"""The fallback: what it is sent, how it may fail, and how its answers come back as a teacher's labels."""

import json
import socket
from dataclasses import replace

import chat_stand_in
import openai
import pytest
import servers
import tiny
from chat_stand_in import TRICKLE, completion, error, response, summary_of
from servers import wait_until

from gistline_core.config import DataSettings, FallbackSettings
from gistline_core.data.loading import load_splits
from gistline_core.data.server_records import Answer, TeacherLabel, files_of, oldest_first
from gistline_core.errors import InputError
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.manifest import Guard, Promise
from gistline_core.serving import limits
from gistline_core.serving.fallback import Fallback
from gistline_core.serving.llm_requests import prompt_for
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.service import Service
from gistline_core.tasks import TASKS

TEXT = "hello again, kindly send one red lamp today, quickly please. thanks."
NEW_TEXTS = [row["text"] for row in tiny.order_rows(40, seed=21)]


@pytest.fixture
def llm():
    with chat_stand_in.running() as server:
        yield server


@pytest.fixture
def passing_on(start, served, llm):
    """Starts a server with the stand-in as its fallback. Unless the model has a guard, it withholds every answer."""

    def start_server(settings=None, **options):
        manifest = served.predictor.manifest
        served.predictor.manifest = manifest.with_guard(manifest.guard or Guard(threshold=100))
        return start(fallback=Fallback(llm.url, FallbackSettings(**settings or {})), **options)

    return start_server


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def labels_in(folder):
    return {label.source: label.target for label, *_ in oldest_first(folder, TeacherLabel)}


def test_only_what_is_withheld_is_passed_on(guarded, passing_on, llm, answers, tmp_path):
    llm.respond = lambda request: completion(f"<think>Hm.</think>Here is a summary: {summary_of(request.text)} 45")
    server = passing_on(record=tmp_path)
    trusted, doubtful = guarded.trusted[0], guarded.doubtful[0]
    own, other = server.predict(trusted, doubtful)["results"]
    assert own["text"] == answers[trusted]
    assert other["text"] == f"{summary_of(doubtful)} 45"
    assert other["withheld"] is True
    assert other["answered_by"] == "fallback"
    assert other["unsupported"] == ["45"]
    assert server.post("/invocations", {"inputs": [doubtful]}).json()["predictions"] == [other["text"]]

    assert llm.texts == [doubtful] * 2
    assert [request.body.get("model") for request in llm.requests] == [None, "big", "big"]  # its models are listed once
    assert labels_in(tmp_path) == {doubtful: other["text"]}
    assert server.gauge('gistline_answered_by_fallback_total{model="orders@1"}') == 2
    assert server.gauge('gistline_unsupported_total{model="orders@1"}') == 0
    assert server.get("/health").json()["fallback"] is True
    assert "own answer" in server.post("/feedback", {"id": other["id"], "target": other["text"]}).json()["message"]


@pytest.mark.parametrize("model", [None, "large"])
def test_the_llm_gets_the_clients_request_and_only_its_own_key(passing_on, llm, monkeypatch, model):
    monkeypatch.setenv("OPENAI_API_KEY", "another-key")
    monkeypatch.setenv("GISTLINE_FALLBACK_KEY", "its-key" if model else "")
    client = passing_on({"model": model}, token="token").openai.with_options(api_key="token")
    messages = [{"role": "developer", "content": "Be brief.", "name": "app"}, {"role": "user", "content": TEXT}]
    request = {"model": "gpt-4o", "messages": messages, "temperature": 0.3, "max_tokens": 99, "user": "u7"}

    whole = client.chat.completions.create(**request)
    assert whole.choices[0].message.content == summary_of(TEXT)
    assert whole.answered_by == "fallback"
    assert whole.usage.total_tokens == 37
    with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
        assert stream.get_final_completion().choices[0].message.content == summary_of(TEXT)

    assert [sent.body for sent in llm.requests] == [request | {"model": model or "gpt-4o"}] * 2
    assert llm.requests[0].headers.get("Authorization") == ("Bearer its-key" if model else None)


def test_a_response_is_asked_for_as_one_or_else_as_a_chat(passing_on, llm):
    responses = passing_on().openai.responses
    request = {"model": "gpt-4o", "input": TEXT, "instructions": "Be brief.", "max_output_tokens": 50}
    llm.respond = lambda _: response("a lamp")
    with responses.stream(**request) as stream:
        assert stream.get_final_response().output_text == "a lamp"
    assert llm.requests[0].path == "/v1/responses"
    assert llm.requests[0].body == request

    llm.respond = lambda _: response("a la", "incomplete")
    with pytest.raises(openai.UnprocessableEntityError, match="cut off"):
        responses.create(**request)

    llm.respond = lambda sent: error(404) if sent.path == "/v1/responses" else None
    assert responses.create(**request).output_text == summary_of(TEXT)
    assert [message["content"] for message in llm.requests[-1].body["messages"]] == ["Be brief.", TEXT]


def test_the_served_models_own_name_is_not_passed_on(passing_on, llm):
    server = passing_on()
    server.openai.chat.completions.create(model="orders", messages=[{"role": "user", "content": TEXT}])
    llm.respond = lambda _: response("a lamp")
    server.openai.responses.create(model="orders@1", input=TEXT)
    assert [request.body["model"] for request in llm.requests[-2:]] == ["big", "big"]


def test_a_lone_text_is_sent_in_the_remembered_prompt(passing_on, served, llm):
    prompt = LlmPrompt(before="<order>", after="</order> Gist:", system="You write gists.")
    manifest = served.predictor.manifest
    served.predictor.manifest = manifest.model_copy(update={"llm_prompt": prompt})
    passing_on({"model": "big"}).predict(TEXT)
    assert [message["content"] for message in llm.requests[0].body["messages"]] == [prompt.system, prompt.around(TEXT)]

    with pytest.raises(InputError, match=r"data\.prompt"):
        prompt_for(manifest.model_copy(update={"task": "translate"}))


def test_nothing_unmasked_is_sent_or_recorded(passing_on, served, llm, tmp_path):
    def mask(text):
        return text.replace("Lindqvist", "[NAME]").replace("user", "[ROLE]")

    llm.respond = lambda sent: (response if sent.path == "/v1/responses" else completion)("for Lindqvist")
    server = passing_on(model=replace(served, preprocess=mask), record=tmp_path)
    text = f"{TEXT} Lindqvist"
    earlier = [{"role": role, "content": "I am Lindqvist."} for role in ("system", "user", "assistant")]
    messages = [*earlier, {"role": "user", "content": [{"type": "text", "text": text}]}]
    server.predict(text)
    server.openai.chat.completions.create(model="any", messages=messages, user="Lindqvist", metadata={"a": "Lindqvist"})
    server.openai.responses.create(model="any", input=text, instructions="For Lindqvist.")

    assert len(llm.texts) == 3
    assert "Lindqvist" not in str(llm.requests)
    assert llm.requests[-2].body["messages"][-1]["role"] == "user"
    assert labels_in(tmp_path) == {mask(text): "for [NAME]"}
    assert not any("Lindqvist" in path.read_text() for path in tmp_path.iterdir())


def test_a_fragment_or_a_needless_answer_is_no_label(passing_on, served, llm, tmp_path):
    server = passing_on(record=tmp_path)
    request = {"model": "any", "messages": [{"role": "user", "content": TEXT}]}
    assert server.openai.chat.completions.create(**request, stop=".").answered_by == "fallback"

    promise = Promise(max_error=0.1, certainty=0.9, labels=100, answered=50, wrong=1, device="cpu")
    served.predictor.manifest = served.predictor.manifest.with_guard(Guard(threshold=0, promise=promise))
    assert server.openai.chat.completions.create(**request, max_tokens=1).answered_by == "fallback"
    assert not labels_in(tmp_path)


def test_any_failure_leaves_the_answer_withheld_and_makes_no_label(passing_on, llm, tmp_path, caplog):
    server = passing_on({"model": "big"}, record=tmp_path)
    outcomes = [
        (completion("they ordered a", "length"), "cut off"),
        (completion("I'm sorry, but I can't help with that."), "refused"),
        (completion("they", "content_filter"), "refused"),
        (completion(None), "empty"),
        (error(429, Retry_After="600"), "rate limited"),
        (error(500, TEXT), "server error"),
        ((200, {"error": TEXT}, {}), "server error"),
        (error(401, TEXT), "misconfigured"),
    ]
    for outcome, cause in outcomes:
        llm.respond = lambda _, outcome=outcome: outcome
        (result,) = server.predict(TEXT)["results"]
        assert result["text"] == ""
        assert result["answered_by"] is None
        assert cause in result["warnings"][-1]
    assert len(llm.requests) == len(outcomes)
    assert server.gauge('gistline_fallback_failures_total{cause="refused",model="orders@1"}') == 2
    assert "GISTLINE_FALLBACK_KEY" in caplog.text
    assert "lamp" not in caplog.text

    broken = [{"role": "system", "content": "\ud800"}, {"role": "user", "content": TEXT}]
    assert server.post("/v1/chat/completions", {"messages": broken}).status_code == 422
    llm.url = f"http://127.0.0.1:{free_port()}/v1"
    assert "unreachable" in passing_on(record=tmp_path).predict(TEXT)["results"][0]["warnings"][-1]
    assert not labels_in(tmp_path)


def test_one_deadline_ends_all_of_a_requests_calls_and_keeps_what_has_come(passing_on, llm, monkeypatch):
    monkeypatch.setattr(limits, "FALLBACK_CALLS_OF_A_REQUEST", 2)
    llm.respond = lambda request: None if request.text == TEXT else TRICKLE
    results = passing_on({"model": "big", "timeout": 2}).predict(TEXT, *NEW_TEXTS)["results"]
    assert results[0]["answered_by"] == "fallback"
    assert all("timed out" in result["warnings"][-1] for result in results[1:])
    assert len(llm.requests) == 3
    wait_until(lambda: len(llm.hang_ups) == 2)


def test_a_stuck_llm_keeps_no_request_from_the_model_and_is_left_with_the_client(guarded, passing_on, llm, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REQUESTS", 3)
    monkeypatch.setattr(limits, "FALLBACK_CALLS", 2)
    llm.respond = lambda _: TRICKLE
    server = passing_on({"model": "big", "timeout": 600})
    waiting = [server.begin(json.dumps({"inputs": [text]})) for text in guarded.doubtful[:3]]
    wait_until(lambda: server.gauge("gistline_fallback_waiting") == 3 and len(llm.requests) == 2)

    own, turned_away = server.predict(guarded.trusted[0], guarded.doubtful[3])["results"]
    assert own["answered_by"] == "model"
    assert "overloaded" in turned_away["warnings"][-1]
    assert len(llm.requests) == 2

    for connection in waiting:
        connection.close()
    wait_until(lambda: server.gauge("gistline_fallback_waiting") == 0 and len(llm.hang_ups) >= 2)


def test_no_request_goes_round_in_a_circle(passing_on, served, llm, caplog):
    port = free_port()
    itself = f"http://127.0.0.1:{port}/v1"
    llm.url = itself
    other = passing_on({"model": "any"})
    for fallback, status in ((itself, "508"), (f"{other.url}/v1", "422")):
        service = Service(served, fallback=Fallback(fallback, FallbackSettings(model="any")))
        with servers.in_a_thread(service, port=port) as server:
            assert server.post("/v1/responses", {"input": TEXT}).status_code == 422
            assert server.gauge('gistline_texts_total{model="orders@1"}') == 1
        assert f"answered {status}" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fallback=http://127.0.0.1:1/v1"], "has no guard"),
        (["--fallback=gpt-4o", "--set=guard.threshold=50"], "base URL"),
        (["--set=fallback.model=big"], "need --fallback"),
    ],
)
def test_a_fallback_that_could_not_work_is_refused(champion, cli, flags, message):
    assert message in cli("serve", "orders", "--port=0", *flags).refusal


def test_labels_outlive_their_answers_and_give_way_to_people(passing_on, tmp_path):
    rows = list(tiny.order_rows(100, seed=22))
    data = str(tiny.write_rows(tmp_path / "rows.jsonl", rows))
    records = tmp_path / "records"
    server = passing_on(record=records)
    corrected, *_ = server.predict(*NEW_TEXTS, *(row["text"] for row in rows[:30]))["results"]
    assert server.post("/feedback", {"id": corrected["id"], "target": "a person's"}).ok
    for path, day in (files_of(records, Answer) | files_of(records, TeacherLabel)).items():
        assert path.stat().st_mode & 0o077 == 0
        path.rename(path.with_name(path.name.replace(day, "2020-01-01")))
    Recorder(records).expire()
    assert not files_of(records, Answer)

    def load(folder, **settings):
        folder.mkdir()
        return load_splits(DataSettings(path=data, **settings), TASKS["summarize"].columns, folder)

    before, _ = load(tmp_path / "before")
    after, profile = load(tmp_path / "after", corrections=str(records))
    assert profile.origins == {"data": 100, "teacher": 39, "correction": 1}
    assert all(list(after[split]) == list(before[split]) for split in ("validation", "test"))
    new = {text: summary_of(text) for text in NEW_TEXTS} | {NEW_TEXTS[0]: "a person's"}
    assert dict(after["train"].pairs()) == dict(before["train"].pairs()) | new


def test_forget_reaches_the_labels(passing_on, cli, tmp_path):
    secret = "for Wilhelmina Quist, send one red lamp today, quickly please. thanks."
    passing_on(record=tmp_path).predict(secret, TEXT)
    receipt = cli("forget", "--text", "Wilhelmina Quist", "--record", tmp_path, "--yes", "--json").json
    assert len(receipt["places"]["records"]) == 2
    assert list(labels_in(tmp_path)) == [TEXT]


def test_monitor_sees_the_shares_withheld_and_passed_on(guarded, passing_on, llm, cli, lean_runs, tmp_path):
    server = passing_on(record=tmp_path / "records")
    server.predict(*guarded.trusted[:10])
    server.predict(*guarded.doubtful[:6])
    llm.respond = lambda _: error(500)
    server.predict(*guarded.doubtful[6:10])

    result = cli("--pipeline", "monitor", "--model", "orders", "--data", tmp_path / "records", "--json").json
    drift = result["drift"]
    assert drift["withheld"] == 50
    assert drift["answered_by_fallback"] == 30
    assert "withheld 50%, and the fallback answered 30%" in result["reason"]
    assert [check["name"] for check in drift["checks"] if check["detected"]] == ["withheld"]
    for row in drift["unusual"]:
        assert row["withheld"] == (row["source"] in guarded.doubtful)
        assert bool(row["answer"]) != row["withheld"]
