import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

JSON = "application/json"
BAD = [
    ("{not json", JSON, 400, "JSONDecodeError"),
    ('["text"]', JSON, 400, "Received a list"),
    ('{"text": "a"}', JSON, 400, "inputs"),
    ('{"inputs": [1, null]}', JSON, 400, "string"),
    ('{"inputs": [["a", "b"], ["c"]]}', JSON, 400, "inhomogeneous shape"),
    ('{"inputs": ["\\ud800"]}', JSON, 400, "Unicode"),
    ("[" * 50_000, JSON, 400, "could not be read"),
    (json.dumps({"inputs": ["a"] * 257}), JSON, 400, "at most 256 texts"),
    (json.dumps({"inputs": ["a" * 1_000_001]}), JSON, 413, "over 1,000,000 bytes"),
    ('{"inputs": ["a"], "params": {"num_beams": 99}}', JSON, 400, "num_beams must be from 1 to 8"),
    ('{"inputs": ["a"], "params": {"num_beams": "many"}}', JSON, 400, "params.num_beams"),
    ('{"inputs": ["a"], "params": {"temperature": 1}}', JSON, 400, "only these keys"),
    ('{"inputs": ["a"]}', None, 415, "Content-Type"),
]


@pytest.fixture(scope="module")
def post(champion):
    serve = [sys.executable, Path(__file__).parents[2] / "run.py", "serve", "orders", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        url = re.search(r"http://127\.0\.0\.1:\d+/invocations", server.stdout.readline())[0]
        yield lambda body, kind=JSON: requests.post(url, body.encode(), headers={"Content-Type": kind}, timeout=120)
        server.terminate()


@pytest.fixture
def answers(champion):
    return {
        row["source"]: row["prediction"] for row in map(json.loads, Path(champion.predictions).read_text().splitlines())
    }


def test_each_of_mlflows_request_forms(post, answers):
    texts = list(answers)[:2]
    forms = [
        (json.dumps({"inputs": texts}), JSON),
        (json.dumps({"instances": texts}), JSON),
        (json.dumps({"dataframe_records": [{"text": text} for text in texts]}), JSON),
        (json.dumps({"dataframe_split": {"columns": ["text"], "data": [[text] for text in texts]}}), JSON),
        ("\n".join(["text", *texts]), "text/csv"),
    ]
    for form in forms:
        assert post(*form).json() == {"predictions": [answers[text] for text in texts]}, form


def test_decoding_can_be_set_for_one_request(post, answers):
    text = next(iter(answers))
    assert post(json.dumps({"inputs": [text], "params": {"max_new_tokens": 2}})).json()["predictions"] == [
        "the customer"
    ]
    assert post(json.dumps({"inputs": [text]})).json()["predictions"] == [answers[text]]


@pytest.mark.parametrize(("body", "kind", "status", "cause"), BAD, ids=lambda value: str(value)[:30])
def test_a_bad_request_is_told_its_cause(post, body, kind, status, cause):
    answer = post(body, kind)
    assert answer.status_code == status
    assert cause in answer.json()["message"]
    assert len(answer.text) < 700


def test_eight_clients_with_bad_requests_among_the_good(post, answers):
    texts = list(answers)

    def request(number):
        if number % 5 == 0:
            body, kind, status, _ = BAD[number // 5 % len(BAD)]
            return post(body, kind).status_code == status
        text = texts[number % len(texts)]
        return post(json.dumps({"inputs": [text]})).json() == {"predictions": [answers[text]]}

    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(request, range(500))) == [True] * 500
