"""`/invocations` and the other routes of MLflow's scoring protocol, with good and bad requests."""

import json
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import pytest
import requests

JSON = "application/json"
# Each is a body, its content type, the expected status, and a part of the expected message.
BAD_REQUESTS = [
    ("{not json", JSON, 400, "JSONDecodeError"),
    ('["text"]', JSON, 400, "not a JSON object"),
    ('{"text": "a"}', JSON, 400, "inputs"),
    ('{"inputs": [1, null]}', JSON, 400, "string"),
    ('{"inputs": [["a", "b"], ["c"]]}', JSON, 400, "flat list"),
    ('{"inputs": [1]}', JSON, 400, "strings"),
    ('{"inputs": "a", "parameters": {"max_new_tokens": 2}}', JSON, 400, "Unknown key 'parameters'"),
    ('{"inputs": "a", "instances": "b"}', JSON, 400, "exactly one"),
    ('{"inputs": {"a": ["x"], "b": []}}', JSON, 400, "differ in length"),
    ('{"dataframe_split": {"columns": ["text"], "data": [["a", "b"]]}}', JSON, 400, "one cell for each"),
    ("text\nThe pump failed, and so did the fan.", "text/csv", 400, "Line 2 has 2 cells"),
    ("id;text\n1;The pump failed.", "text/csv", 400, "semicolons"),
    ('text\n"Stop" she said', "text/csv", 400, "Double each quote"),
    ('{"inputs": ["a"]}', JSON + "; charset=utf-16", 415, "UTF-8"),
    ('{"inputs": ["\\ud800"]}', JSON, 400, "Unicode"),
    ("[" * 50_000, JSON, 400, "could not be read"),
    (json.dumps({"inputs": ["a"] * 257}), JSON, 400, "at most 256 texts"),
    (json.dumps({"inputs": ["a" * 1_000_001]}), JSON, 413, "over 1,000,000 bytes"),
    ('{"inputs": ["a"], "params": {"num_beams": 99}}', JSON, 400, "num_beams must be from 1 to 8"),
    ('{"inputs": ["a"], "params": {"num_beams": "many"}}', JSON, 400, "params.num_beams"),
    ('{"inputs": ["a"], "params": {"temperature": 1}}', JSON, 400, "only these keys"),
    ('{"dataframe_split": {"columns": ["text"]}}', JSON, 400, "dataframe_split.data: Field required"),
    ('{"inputs": ["a"]}', None, 415, "Content-Type"),
]


@pytest.fixture
def post(start):
    """A function that posts a body to `/invocations` of a running server, and returns the response."""
    server = start()
    return lambda body, content_type=JSON: server.post(
        "/invocations", data=body.encode(), headers={"Content-Type": content_type}
    )


def test_each_of_mlflows_request_forms(post, answers):
    texts = list(answers)[:2]
    forms = [
        (json.dumps({"inputs": texts}), JSON),
        (json.dumps({"inputs": {"text": texts}, "params": None}), JSON + "; charset=UTF-8"),
        (json.dumps({"dataframe_split": {"index": [0, 1], "data": texts}}), JSON),
        (json.dumps({"instances": texts}), JSON),
        (json.dumps({"dataframe_records": [{"text": text} for text in texts]}), JSON),
        (json.dumps({"dataframe_split": {"columns": ["text"], "data": [[text] for text in texts]}}), JSON),
        ("\n".join(["text", *texts]), "text/csv"),
    ]
    for form in forms:
        assert post(*form).json()["predictions"] == [answers[text] for text in texts], form
    lone = post(json.dumps({"inputs": texts[0]})).json()
    assert lone["predictions"] == [answers[texts[0]]]
    assert lone["warnings"] == [[]]


def test_every_cell_of_a_csv_is_text(post):
    texts = ["N/A", "007", "", "send one red lamp, please.\nthanks"]
    as_csv = post('\ufefftext\r\nN/A\r\n007\r\n\r\n""\r\n"send one red lamp, please.\nthanks"\r\n', "text/csv")
    assert as_csv.json() == post(json.dumps({"inputs": texts})).json()
    assert len(as_csv.json()["predictions"]) == 4


def test_a_wrong_method_is_explained(start):
    answer = start().get("/predict")
    assert answer.status_code == 405
    assert answer.headers["Allow"] == "POST"
    assert answer.json()["message"] == "This route takes POST, and not GET."


def test_mlflows_other_routes(start):
    server = start()
    assert [server.get(route).status_code for route in ("/ping", "/health", "/version")] == [200] * 3
    assert server.get("/version").text.split(".")[0] == metadata.version("mlflow").split(".")[0]
    assert requests.head(server.url + "/health", timeout=120).status_code == 200


def test_decoding_can_be_set_for_one_request(post, answers):
    text = next(iter(answers))
    shortened = post(json.dumps({"inputs": [text], "params": {"max_new_tokens": 2}}))
    assert shortened.json()["predictions"] == ["the customer"]
    assert post(json.dumps({"inputs": [text]})).json()["predictions"] == [answers[text]]


def test_a_bad_request_is_told_its_cause(post):
    for body, content_type, status, cause in BAD_REQUESTS:
        answer = post(body, content_type)
        assert answer.status_code == status, answer.text
        assert cause in answer.json()["message"]
        assert len(answer.text) < 700


def test_eight_clients_with_bad_requests_among_the_good(post, answers):
    texts = list(answers)

    def is_answered_rightly(number):
        """Sends one request, a bad one every fifth time, and returns whether the response is the expected one."""
        if number % 5 == 0:
            body, content_type, status, _ = BAD_REQUESTS[number // 5 % len(BAD_REQUESTS)]
            return post(body, content_type).status_code == status
        text = texts[number % len(texts)]
        return post(json.dumps({"inputs": [text]})).json().get("predictions") == [answers[text]]

    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(is_answered_rightly, range(500))) == [True] * 500
