"""A judge behind an OpenAI-compatible endpoint, played by a server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import tiny

from gistline_core.inference.endpoint import Endpoint
from gistline_core.scoring.metrics.metric import Scoring

KEY = "key-for-the-test"


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, request["model"]))
        claim = request["messages"][0]["content"].partition("<claim>")[2]
        status = self.server.statuses.pop() if self.server.statuses else 200
        if self.headers["Authorization"] != f"Bearer {KEY}":
            status = 401
        answer = {"choices": [{"message": {"content": self.server.answer(claim)}}]}
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(answer if status == 200 else {"error": self.headers["Authorization"]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("GISTLINE_JUDGE_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.requests, server.statuses = [], []
        server.answer = lambda claim: "<think>Yes?</think> **No.**" if "never" in claim else "Yes"
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def check(cli, server):
    rows = [{"text": "The parcel came late.", "summary": summary} for summary in ("It came.", "It never came.")]
    tiny.write_rows(Path("rows.jsonl"), rows)
    judge = {"score.judge": server.url, "score.judge_model": "big"}
    return lambda settings=None: cli("check", "rows.jsonl", "--rows", settings=judge | (settings or {}))


def test_an_endpoint_judges_and_is_asked_again_when_busy(check, server):
    server.statuses = [429]
    assert [json.loads(line)["faithfulness"] for line in check().out.splitlines()] == [100, 0]
    assert set(server.requests) == {("/v1/chat/completions", "big")}


def test_an_answer_that_is_neither_yes_nor_no_is_a_doubt(check, server):
    server.answer = lambda claim: "Yes" if "Anna" in claim else None
    run = check()
    assert [json.loads(line)["doubtful"] for line in run.out.splitlines()] == [True, True]
    assert "neither yes nor no" in run.err


def test_an_endpoint_that_agrees_with_everything_is_refused(check, server):
    server.answer = lambda claim: "Yes"
    assert "cannot judge" in check().refusal


@pytest.mark.parametrize("key", ["mistyped", "mistyped\nin two lines", "“mistyped”"])
def test_a_wrong_key_is_named_and_not_shown(check, monkeypatch, key):
    monkeypatch.setenv("GISTLINE_JUDGE_KEY", key)
    refusal = check().refusal
    assert "GISTLINE_JUDGE_KEY" in refusal
    assert "mistyped" not in refusal


def test_a_redirect_is_not_followed(check, server):
    server.statuses = [307, 307]
    assert "307" in check().err
    assert {path for path, _ in server.requests} == {"/v1/chat/completions"}


def test_an_address_with_a_secret_or_with_no_model_is_refused_unasked(check, server):
    refusal = check({"score.judge": f"{server.url}?key=hidden"}).refusal
    assert "GISTLINE_JUDGE_KEY" in refusal
    assert "hidden" not in refusal
    assert "score.judge_model" in check({"score.judge_model": "null"}).refusal
    assert not server.requests


def test_an_endpoints_pin_can_be_stored():
    scoring = Scoring(judge_pin=Endpoint(url="http://127.0.0.1/v1", model="big", key_variable="GISTLINE_JUDGE_KEY"))
    assert Scoring.model_validate_json(scoring.model_dump_json()) == scoring
