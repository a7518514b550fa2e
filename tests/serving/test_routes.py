"""`/predict`, OpenAPI's description, the token, the metrics and the access log."""

import logging
from dataclasses import replace

import openai
import pandas
import pytest
import servers
import tiny
from fastapi.openapi.models import OpenAPI
from jsonschema import Draft202012Validator
from prometheus_client.parser import text_string_to_metric_families

import gistline
from gistline_core.inference.engines import Candidate
from gistline_core.inference.outputs import Output
from gistline_core.inference.records import Inputs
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


def test_a_record_that_holds_no_text_is_refused_with_the_field_that_is_read(start, served):
    server = start()
    numbers = [{"nonsense": [1]}, [{"text": 7}], [{"text": 7.5, "id": "a"}], [{"done": True}], [{"ids": [1, 2]}]]
    others = [{"nonsense": [None]}, [{"nonsense": ""}], [{"id": "1"}], [{"nonsense": [{"text": 1}]}]]
    for inputs in numbers + others:
        for route in ("/predict", "/invocations"):
            response = server.post(route, {"inputs": inputs})
            assert response.status_code == 400, inputs
            assert "reads the column text" in response.json()["message"]
    assert server.post("/predict", {"inputs": {"nonsense": []}}).status_code == 400
    assert len(server.predict({"body": "send 7 lamps"}, {"text": "7"}, {"text": None})["results"]) == 3

    predictor = served.predictor
    with pytest.raises(gistline.InputError, match="'count' holds no text"):
        predictor.predict(pandas.DataFrame({"count": [1, 2]}))
    predictor.manifest = predictor.manifest.model_copy(update={"inputs": Inputs(columns=["count", "text"])})
    assert predictor.source_of({"count": 2, "text": "lamps"}) == "2\nlamps"
    with pytest.raises(gistline.InputError, match="holds no text"):
        predictor.source_of({"count": 2, "text": 3})


def test_openapi_describes_what_the_routes_really_take_and_give(start, tmp_path):
    server = start(record=tmp_path, token="secret")
    headers = {"Authorization": "Bearer secret"}
    document = server.get("/openapi.json", headers=headers).json()
    OpenAPI.model_validate(document)

    def fits(value, part):
        schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
        return Draft202012Validator(schema).is_valid(value)

    text = "send one red lamp today."
    answer_id = server.post("/predict", {"inputs": text}, headers=headers).json()["results"][0]["id"]
    for path, good, bad in [
        ("/predict", {"inputs": [text], "params": {"num_beams": 2}}, {"inputs": [text], "params": {"rerank": 2}}),
        ("/invocations", {"dataframe_split": {"columns": ["text"], "data": [[text]]}}, {"inputs": [1]}),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": text}], "seed": 1}, {"messages": text}),
        ("/v1/responses", {"input": text}, {"instructions": text}),
        ("/feedback", {"id": answer_id, "target": "better"}, {"id": answer_id}),
    ]:
        operation = document["paths"][path]["post"]
        answer, refusal = (server.post(path, body, headers=headers).json() for body in (good, bad))
        assert fits(good, operation["requestBody"]), path
        assert not fits(bad, operation["requestBody"]), path
        assert fits(answer, operation["responses"]["200"]), path
        assert not fits(refusal, operation["responses"]["200"]), path
        assert fits(refusal, operation["responses"]["default"]), path
        assert operation["security"]

    health = document["paths"]["/health"]["get"]
    assert fits(server.get("/health").json(), health["responses"]["200"])
    assert "security" not in health
    assert document["paths"]["/v1/models/{model}"]["get"]["parameters"][0]["name"] == "model"
    assert server.get("/docs").status_code == 404  # FastAPI's page would load scripts from other hosts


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
        (chat, {"messages": [{"role": "system", "content": private}]}, "The request holds no text"),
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
    for route in ("/predict", "/invocations", "/feedback", "/v1/chat/completions", "/v1/responses"):
        assert server.post(route, {}, headers={"Authorization": "Bearer sécret"}).status_code == 401
    assert server.post("/predict", {"inputs": []}, headers={"Authorization": "Bearer secret"}).status_code == 200


def test_a_caller_without_the_token_does_not_learn_the_path_of_a_served_folder(start, served, tmp_path):
    server = start(token="secret", model=replace(served, name=str(tmp_path / "exported")))
    assert server.get("/health").json()["model"] == "exported"
    assert server.get("/ping").headers["Gistline-Model"] == "exported"


def test_a_folder_with_an_at_sign_in_its_path_is_listed_whole(start, served):
    path = "/home/ann@example.org/exported"
    listed = start(model=replace(served, name=path)).get("/v1/models").json()["data"]
    assert [model["id"] for model in listed] == [path]


def test_the_log_has_each_request_and_none_of_its_text(start, served, caplog):
    caplog.set_level(logging.INFO, "gistline")
    server = start(model=replace(served, name="orders@7"))
    private = "{" + tiny.THINGS[0]
    server.post(f"/predict?{private}", {"inputs": [private]})
    server.post("/predict", {private: 1})
    logged = "\n".join(record.message for record in caplog.records if record.name == "gistline")
    assert all(part in logged for part in ("POST /predict 200 orders@7", "POST /predict 400", "too short"))
    assert not any(part in logged for part in ("{", tiny.THINGS[0]))
