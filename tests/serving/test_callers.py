"""Who may call the server: foreign Host and Origin headers, and the token beyond loopback."""

import re

import pytest
from starlette.datastructures import Headers

from gistline.cli.serve import format_greeting
from gistline_core.data.server_records import Answer, Feedback, files_of
from gistline_core.serving.callers import TOKEN_VARIABLE, has_token, token_for, why_foreign

FOREIGN = {"Host": "other.example:5001", "Origin": "http://other.example:5001"}
REQUEST = {"inputs": ["Customer: My parcel is late. Agent: I have sent a new one."]}


def test_a_foreign_host_or_origin_gets_no_answer_and_writes_no_training_data(start, tmp_path):
    server = start(record=tmp_path)
    refused = server.post("/predict", REQUEST, headers=FOREIGN)
    assert refused.status_code == 403
    assert TOKEN_VARIABLE in refused.json()["message"]
    assert "Gistline-Model" not in refused.headers
    assert not files_of(tmp_path, Answer)

    own = server.post("/predict", REQUEST, headers={"Origin": server.url})
    correction = {"id": own.json()["results"][0]["id"], "target": "better"}
    for headers in (FOREIGN, {"Host": FOREIGN["Host"]}, {"Origin": FOREIGN["Origin"]}):
        assert server.post("/feedback", correction, headers=headers).status_code == 403
        for route in ("/", "/health", "/metrics", "/v1/models"):
            assert server.get(route, headers=headers).status_code == 403
    assert not files_of(tmp_path, Feedback)


def test_behind_a_proxy_the_token_lets_any_host_in(start):
    server = start(token="secret")
    assert server.post("/predict", REQUEST, headers=FOREIGN).status_code == 401
    assert server.post("/predict", REQUEST, headers=FOREIGN | {"Authorization": "Bearer secret"}).status_code == 200
    assert server.get("/health", headers=FOREIGN).status_code == 200


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "127.0.0.1:5001", "127.8.9.1", "[::1]:5001", "[::1]"])
def test_this_machines_names_are_let_in(host):
    assert why_foreign(Headers({"Host": host, "Origin": f"http://{host}"})) is None


@pytest.mark.parametrize(
    "host", ["", "localhost.example", "127.0.0.1.example:80", "localhost:80@example", "0.0.0.0:80", "10.0.0.1", "[::]"]
)
def test_a_name_that_only_looks_local_is_foreign(host):
    assert "Host" in why_foreign(Headers({"Host": host}))


@pytest.mark.parametrize("origin", ["null", "", "http://localhost:3000", "http://localhost:5001.example"])
def test_another_local_page_is_foreign(origin):
    assert "Origin" in why_foreign(Headers({"Host": "localhost:5001", "Origin": origin}))


def test_a_token_need_not_be_ascii(start):
    token = "voilà"  # in UTF-8 it ends with the byte that Latin-1 takes for a space
    server = start(token=token)
    for encoding, status in [("utf-8", 200), ("latin-1", 200), ("cp437", 401)]:
        headers = {"Authorization": f"Bearer {token}".encode(encoding)}
        assert server.get("/v1/models", headers=headers).status_code == status


def test_an_empty_token_is_nobodys():
    assert not has_token(Headers({"Authorization": "Bearer "}), "")


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.7"])
def test_beyond_loopback_a_token_is_made_and_printed(address, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, " ")
    token = token_for(address)
    assert re.fullmatch(r"[\w-]{32}", token)
    assert token != token_for(address)
    assert f"export {TOKEN_VARIABLE}={token}\n" in format_greeting("orders@1", "URL", token)
    assert token_for("127.0.0.1") == token_for("::1") == ""


def test_the_users_own_token_is_used_and_never_printed(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "my-secret")
    assert token_for("0.0.0.0") == token_for("127.0.0.1") == "my-secret"
    assert "my-secret" not in format_greeting("orders@1", "URL", "my-secret")
