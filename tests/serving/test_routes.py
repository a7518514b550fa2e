import logging
from dataclasses import replace

import openai
import pytest
import servers
import tiny
from prometheus_client.parser import text_string_to_metric_families

import gistline
from gistline_core.serving.service import Served


def test_predict_names_the_version_and_says_what_is_doubtful(start, served, answers):
    text, server = next(iter(answers)), start()
    reply = server.predict(text, {"text": text}, "send one {red} lamp")
    assert (reply["model"], len({result["id"] for result in reply["results"]})) == ("orders@1", 3)
    assert [(one["text"], one["cut_off"], one["unsupported"]) for one in reply["results"][:2]] == [
        (answers[text], False, [])
    ] * 2
    assert reply["warnings"] == ["1 of 3 sources have characters that the model does not know, and loses: { }"]

    written = served.predictor.vocabulary.encode(["a lamp 45"])[0]
    served.predictor.forward = lambda sources, decoding: enumerate([[written]] * len(sources))
    (result,) = server.post("/predict", {"inputs": ["5 lamps"], "params": {"max_new_tokens": 3}}).json()["results"]
    assert (result["unsupported"], result["unsupported_at"], result["cut_off"]) == (["45"], [[7, 9]], True)

    counted = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(server.get("/metrics").text)
        for sample in family.samples
    }
    assert [counted[f"gistline_{name}_total", "orders@1"] for name in ("texts", "cut_off", "unsupported")] == [4, 1, 1]
    assert counted["gistline_requests_total", "orders@1", "/predict", "200"] == 2
    assert counted["gistline_request_seconds_count", "orders@1", "/predict"] == 2


def test_records_are_read_by_the_columns_that_the_command_names(command, answers, tmp_path):
    text, other = min(answers, key=answers.get), max(answers, key=answers.get)
    assert answers[text] != answers[other]
    line = command("serve", "orders", "--port=0", "--set=data.source=body")
    with servers.as_a_command(line, tmp_path / "log") as server:
        assert server.predict({"body": text, "text": other})["results"][0]["text"] == answers[text]


def test_a_masked_lm_model_is_served_too(start, tiny_model):
    model, texts = (
        gistline.load(tiny_model("bert"), settings={"task": "mlm"}),
        ["send [MASK] lamp", "no mask", "[MASK]"],
    )
    reply = start(model=Served("bert", model._predictor).warmed()).predict(*texts)
    assert [result["text"] for result in reply["results"]] == model.predict(texts)


def test_the_openai_client_with_and_without_streaming(start, answers):
    text, url = next(iter(answers)), start(token="secret").url + "/v1"
    client = openai.OpenAI(base_url=url, api_key="secret", max_retries=0)
    earlier = [{"role": role, "content": "hello"} for role in ("system", "user", "assistant")]
    asked = {"model": "any", "messages": [*earlier, {"role": "user", "content": [{"type": "text", "text": text}]}]}

    whole = client.chat.completions.create(**asked, temperature=0.7, max_tokens=4096)
    assert (whole.model, whole.choices[0].message.content) == ("orders@1", answers[text])
    assert whole.usage.completion_tokens == len(answers[text].split())
    *chunks, last = client.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == answers[text]
    assert (chunks[-1].choices[0].finish_reason, last.usage) == ("stop", whole.usage)
    assert client.chat.completions.create(**asked, max_tokens=2).choices[0].finish_reason == "length"
    assert [model.id for model in client.models.list()] == ["orders@1"]
    with pytest.raises(openai.BadRequestError, match="Leave out response_format"):
        client.chat.completions.create(**asked, response_format={"type": "json_object"})
    with pytest.raises(openai.AuthenticationError):
        openai.OpenAI(base_url=url, api_key="wrong").chat.completions.create(**asked)


def test_the_token_guards_all_but_the_probes(start):
    server = start(token="secret")
    statuses = {route: server.get(route).status_code for route in ("/health", "/ping", "/", "/metrics", "/version")}
    assert statuses == {"/health": 200, "/ping": 200, "/": 401, "/metrics": 401, "/version": 401}
    for route in ("/predict", "/invocations", "/feedback", "/v1/chat/completions"):
        assert server.post(route, {}, headers={"Authorization": "Bearer sécret"}).status_code == 401
    assert server.post("/predict", {"inputs": []}, headers={"Authorization": "Bearer secret"}).status_code == 200


def test_the_log_has_each_request_and_none_of_its_text(start, served, caplog):
    caplog.set_level(logging.INFO, "gistline")
    server, private = start(model=replace(served, name="orders@7")), "{" + tiny.THINGS[0]
    server.post(f"/predict?{private}", {"inputs": [private]})
    server.post("/predict", {private: 1})
    logged = "\n".join(record.message for record in caplog.records if record.name == "gistline")
    assert all(part in logged for part in ("POST /predict 200 orders@7", "POST /predict 400", "does not know"))
    assert not any(part in logged for part in ("{", tiny.THINGS[0]))
