"""`/predict`, the OpenAI routes, the token, the metrics and the access log."""

import logging
from dataclasses import replace

import openai
import pytest
import servers
import tiny
from prometheus_client.parser import text_string_to_metric_families

import gistline
from gistline_core.inference.engines import Candidate
from gistline_core.inference.outputs import Output
from gistline_core.serving.service import Served


def test_predict_names_the_version_and_says_what_is_doubtful(start, served, answers):
    text = next(iter(answers))
    server = start()
    reply = server.predict(text, {"text": text}, "Customer: Hi")
    assert reply["model"] == "orders@1"
    assert len({result["id"] for result in reply["results"]}) == 3
    for result in reply["results"][:2]:
        assert result["text"] == answers[text]
        assert result["cut_off"] is False
        assert result["unsupported"] == []
    assert reply["warnings"] == ["1 of 3 sources are too short to summarise, and are returned as they are."]
    assert reply["results"][2]["text"] == "Customer: Hi"

    written = served.predictor.vocabulary.encode(["a lamp 45"])[0]
    served.predictor.forward = lambda sources, decoding: enumerate([[Candidate(written, 0.5)]] * len(sources))
    (result,) = server.post("/predict", {"inputs": ["send 5 lamps today"], "params": {"max_new_tokens": 3}}).json()[
        "results"
    ]
    assert result["unsupported"] == ["45"]
    assert result["unsupported_at"] == [[7, 9]]
    assert result["cut_off"] is True

    counted = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(server.get("/metrics").text)
        for sample in family.samples
    }
    assert [counted[f"gistline_{name}_total", "orders@1"] for name in ("texts", "cut_off", "unsupported")] == [4, 1, 1]
    assert counted["gistline_requests_total", "orders@1", "/predict", "200"] == 2
    assert counted["gistline_request_seconds_count", "orders@1", "/predict"] == 2


def test_every_route_marks_each_row(start):
    server = start()
    at_limit = Output(reached_limit=True).warnings
    body = {"inputs": ["", "send one red lamp."], "params": {"max_new_tokens": 2}}
    assert [result["warnings"] for result in server.post("/predict", body).json()["results"]] == [[], at_limit]
    assert server.post("/invocations", body).json()["warnings"] == [[], at_limit]

    chat = openai.OpenAI(base_url=server.url + "/v1", api_key="none", max_retries=0).chat.completions
    request = {"model": "any", "messages": [{"role": "user", "content": "send one red lamp."}], "max_tokens": 2}
    assert chat.create(**request).warnings == at_limit
    *_, last = chat.create(**request, stream=True)
    assert last.warnings == at_limit
    assert last.choices[0].finish_reason == "length"


def test_records_are_read_by_the_columns_that_the_command_names(command, answers, tmp_path):
    text, other = min(answers, key=answers.get), max(answers, key=answers.get)
    assert answers[text] != answers[other]
    line = command("serve", "orders", "--port=0", "--set=data.source=body")
    with servers.as_a_command(line, tmp_path / "log") as server:
        assert server.predict({"body": text, "text": other})["results"][0]["text"] == answers[text]


def test_a_masked_lm_model_is_served_too(start, tiny_model):
    model = gistline.load(tiny_model("bert"), settings={"task": "mlm"})
    texts = ["send [MASK] lamp", "no mask", "[MASK]"]
    reply = start(model=Served("bert", model._predictor).warmed()).predict(*texts)
    assert [result["text"] for result in reply["results"]] == model.predict(texts)


def test_the_openai_client_with_and_without_streaming(start, answers):
    text = next(iter(answers))
    url = start(token="secret").url + "/v1"
    client = openai.OpenAI(base_url=url, api_key="secret", max_retries=0)
    earlier = [{"role": role, "content": "hello"} for role in ("system", "user", "assistant")]
    request = {"model": "any", "messages": [*earlier, {"role": "user", "content": [{"type": "text", "text": text}]}]}

    whole = client.chat.completions.create(**request, temperature=0.7, max_tokens=4096)
    assert whole.model == "orders@1"
    assert whole.choices[0].message.content == answers[text]
    assert whole.usage.completion_tokens == len(answers[text].split())

    *chunks, last = client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == answers[text]
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert last.usage == whole.usage

    assert client.chat.completions.create(**request, max_tokens=2).choices[0].finish_reason == "length"
    assert [model.id for model in client.models.list()] == ["orders@1"]
    with pytest.raises(openai.BadRequestError, match="Leave out response_format"):
        client.chat.completions.create(**request, response_format={"type": "json_object"})
    with pytest.raises(openai.AuthenticationError):
        openai.OpenAI(base_url=url, api_key="wrong").chat.completions.create(**request)


def test_a_refusal_names_the_field_and_quotes_no_value(start, tmp_path):
    server = start(record=tmp_path)
    private = "a private text"
    messages = [{"role": "user", "content": private}]
    chat = "/v1/chat/completions"
    cases = [
        ("/predict", {"instances": [[private]]}, "instances:"),
        ("/predict", {"dataframe_split": {"data": private}}, "dataframe_split.data:"),
        ("/predict", {"inputs": private, "params": {"long_inputs": private}}, "params.long_inputs:"),
        ("/feedback", {"target": private}, "id is missing"),
        ("/feedback", {"id": "7", "target": [private]}, "target:"),
        ("/feedback", {"id": "7", "target": private + "\ud800"}, "target:"),
        (chat, {"prompt": private}, "messages is missing"),
        (chat, {"messages": [{"role": "system", "content": private}]}, "messages:"),
        (chat, {"messages": [{"role": "user", "content": [{"image_url": private}]}]}, "messages:"),
        (chat, {"messages": messages, "max_completion_tokens": 0}, "max_completion_tokens:"),
        (chat, {"messages": messages, "tools": [private]}, "tools:"),
    ]
    for route, body, opening in cases:
        response = server.post(route, body)
        assert response.status_code == 400, body
        assert response.json()["message"].startswith(opening)
        assert private not in response.text


def test_the_token_guards_all_but_the_probes(start):
    server = start(token="secret")
    statuses = {route: server.get(route).status_code for route in ("/health", "/ping", "/", "/metrics", "/version")}
    assert statuses == {"/health": 200, "/ping": 200, "/": 401, "/metrics": 401, "/version": 401}
    for route in ("/predict", "/invocations", "/feedback", "/v1/chat/completions"):
        assert server.post(route, {}, headers={"Authorization": "Bearer sécret"}).status_code == 401
    assert server.post("/predict", {"inputs": []}, headers={"Authorization": "Bearer secret"}).status_code == 200


def test_the_log_has_each_request_and_none_of_its_text(start, served, caplog):
    caplog.set_level(logging.INFO, "gistline")
    server = start(model=replace(served, name="orders@7"))
    private = "{" + tiny.THINGS[0]
    server.post(f"/predict?{private}", {"inputs": [private]})
    server.post("/predict", {private: 1})
    logged = "\n".join(record.message for record in caplog.records if record.name == "gistline")
    assert all(part in logged for part in ("POST /predict 200 orders@7", "POST /predict 400", "too short"))
    assert not any(part in logged for part in ("{", tiny.THINGS[0]))
