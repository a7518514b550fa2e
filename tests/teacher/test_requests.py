"""How an endpoint is asked, whatever it does."""

import socket
import subprocess
import threading
from collections import Counter
from email.utils import formatdate
from pathlib import Path

import pytest
import tiny
from chat_stand_in import TRICKLE, completion, error, summary_of
from servers import wait_until

from gistline_core.home import zenml_folder


def test_only_gistlines_own_key_is_sent(label, llm, texts, monkeypatch):
    for variable in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{variable}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: ambient\nAuthorization: Bearer ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{llm.url}/ambient")
    assert label().json["labelled"] == len(texts)
    assert {request.headers["Authorization"] for request in llm.requests} == {"Bearer key-for-the-test"}

    monkeypatch.delenv("GISTLINE_TEACHER_KEY")
    assert label(settings={"teacher.prompt": "{text}"}).code == 0
    assert "Authorization" not in llm.requests[-1].headers
    assert "ambient" not in str(llm.requests)


def test_a_secret_in_the_address_is_sent_and_never_shown(label, llm, texts, monkeypatch):
    monkeypatch.delenv("GISTLINE_TEACHER_KEY")
    address = llm.url.replace("://", "://anna:hidden1@") + "?key=hidden2"
    run = label("--verbose", teacher=address)
    assert run.code == 0
    assert llm.requests[0].path == "/v1/chat/completions?key=hidden2"
    assert llm.requests[0].headers["Authorization"] == "Basic YW5uYTpoaWRkZW4x"
    assert "hidden" not in run.out + run.err
    assert not [file for file in zenml_folder().glob("gistline/teacher/*") if "hidden" in file.read_text()]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(401, "Wrong key: key-for-the-test"), "GISTLINE_TEACHER_KEY"),
        (error(403), "GISTLINE_TEACHER_KEY"),
        (error(404), "the address"),
        (error(400, "Invalid model name"), "does not know the model"),
        (error(429, "insufficient_quota"), "no credit"),
        (error(307, Location="/elsewhere"), "not followed"),
    ],
)
def test_what_would_fail_for_every_text_stops_at_the_first(label, llm, texts, response, cause):
    llm.respond = lambda request: response
    refusal = label().refusal
    assert cause in refusal
    assert "key-for-the-test" not in refusal
    assert len(llm.requests) == 1


def test_a_port_that_nobody_listens_on_stops_the_job(label, texts):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = label(teacher=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    assert run.code == 1
    assert "does not answer" in run.err


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(500), "in a row"),
        (error(429), "pauses"),
        (error(400), "accepted no text"),
        (error(429, Retry_After="9000"), "150 minutes"),
    ],
)
def test_an_endpoint_that_never_answers_is_given_up(label, llm, texts, response, cause, monkeypatch):
    monkeypatch.setattr("gistline_core.inference.chat.job.LONGEST_BACKOFF", 0.001)
    llm.respond = lambda request: response
    run = label(settings={"teacher.concurrency": 1})
    assert run.code
    assert cause in run.err
    assert len(set(llm.texts)) < len(texts)


def test_no_more_requests_than_the_concurrency_are_under_way(label, llm, texts):
    together, under_way, counts = threading.Barrier(3), set(), []

    def respond(request):
        under_way.add(request.text)
        counts.append(len(under_way))
        if request.text in texts[1:10]:
            together.wait(60)
        under_way.remove(request.text)

    llm.respond = respond
    assert label(settings={"teacher.concurrency": 3}).json["labelled"] == len(texts)
    assert max(counts) == 3


def test_every_thread_obeys_retry_after(label, llm, texts):
    together = threading.Barrier(2)

    def respond(request):
        if request.text in texts[1:3] and llm.texts.count(request.text) == 1:
            together.wait(60)
            return error(429, Retry_After="0.3") if request.text == texts[1] else error(500, Retry_After="0.3")
        return None

    llm.respond = respond
    assert label(settings={"teacher.concurrency": 2}).json["labelled"] == len(texts)
    assert llm.requests[3].time - llm.requests[2].time >= 0.3


def test_retry_after_may_be_a_date(label, llm, texts):
    llm.respond = lambda request: error(503, Retry_After=formatdate(2**32, usegmt=True))
    assert "It asks to wait" in label().err


def test_a_bad_row_ends_no_job_and_is_asked_again_by_the_next(label, llm, texts, written):
    def respond(request):
        if request.text == texts[4]:
            llm.hang()
        return {
            texts[0]: error(400, f"This exceeds the context length: {request.text}"),
            texts[1]: error(400),
            texts[2]: error(500),
            texts[3]: completion(None),
            texts[5]: error(502) if llm.texts.count(texts[5]) < 3 else None,
        }.get(request.text)

    llm.respond = respond
    run = label(settings={"teacher.timeout": 1})
    reasons = ["too long", "rejected", "server error", "empty", "timed out"]
    assert run.json["left_out"] == dict.fromkeys(reasons, 1)
    assert [row["left_out"] for row in written()[:6]] == [*reasons, None]
    assert texts[0] not in run.err

    llm.respond = lambda request: None
    llm.requests.clear()
    assert label().json["labelled"] == len(texts)
    assert sorted(llm.texts) == sorted(texts[:5])


@pytest.mark.parametrize("response", [error(403), error(500), error(404), (200, b"<html>Bad gateway", {})])
def test_texts_that_always_fail_end_no_later_job(label, llm, texts, response, monkeypatch):
    monkeypatch.setattr("gistline_core.inference.chat.job._MOST_FAILURES_IN_A_ROW", 2)
    llm.respond = lambda request: response if request.text in texts[1:6:2] else None
    one_by_one = {"teacher.concurrency": 1}
    tiny.write_rows(Path("fewer.jsonl"), [{"text": text} for text in texts[:8]])
    assert label(path="fewer.jsonl", settings=one_by_one).json["labelled"] == 5
    assert label(path="fewer.jsonl", settings=one_by_one).json["labelled"] == 5
    llm.requests.clear()
    assert label(settings=one_by_one).json["labelled"] == 9
    assert llm.texts[:4] == texts[8:]


def test_a_first_text_that_is_forbidden_stops_only_the_first_job(label, llm, texts):
    llm.respond = lambda request: error(403) if request.text == texts[0] else None
    assert label().code == 2
    assert label().json["left_out"] == {"forbidden": 1}


def test_a_page_that_is_no_api_is_blamed_on_the_address(label, llm, texts):
    llm.respond = lambda request: (200, b"<html>Welcome", {})
    assert "base URL" in label().refusal
    assert set(llm.texts) == {texts[0]}


def test_a_broken_answer_is_no_label_and_a_failure_is_not_cached(label, llm, texts, written):
    reasons = ["error", "abort", "model_length", "max_tokens"]
    answers = [*(completion("they", reason) for reason in reasons), completion("<think>Hm.</think>"), TRICKLE]
    llm.respond = lambda request: dict(zip(texts, answers, strict=False)).get(request.text)
    label(settings={"teacher.timeout": 0.5})
    expected = ["server error", "server error", "cut off", "cut off", "empty", "timed out"]
    assert [row["left_out"] for row in written()[:6]] == expected

    llm.respond = lambda request: None
    assert label().json["left_out"] == {"cut off": 2}


@pytest.mark.parametrize("own_limit", [True, False])
def test_one_text_takes_the_limit_off_no_other(label, llm, texts, own_limit):
    def respond(request):
        if request.text == texts[0] and "max_tokens" in request.body:
            return error(400, "'max_tokens' or 'max_completion_tokens' is too large for the maximum context length")
        return (422, {"detail": [{"input": request.body}]}, {}) if request.text == texts[1] else None

    llm.respond = respond
    result = label(settings={"teacher.options.max_tokens": 200} if own_limit else {}).json
    assert result["left_out"] == ({"too long": 1, "rejected": 1} if own_limit else {"rejected": 1})
    assert [request.text for request in llm.requests if "max_tokens" not in request.body] == (
        [] if own_limit else texts[:1]
    )
    assert llm.texts.count(texts[1]) == 1


def test_an_option_of_the_users_is_never_dropped(label, llm, texts):
    llm.respond = lambda request: error(400, "'temperature' does not support 0.5 with this model")
    assert "refuses temperature" in label(settings={"teacher.options.temperature": 0.5}).refusal
    assert len(llm.requests) == 1


def test_a_model_that_refuses_temperature_and_max_tokens_is_asked_without(label, llm, texts):
    def respond(request):
        refused = [key for key in ("max_tokens", "temperature") if key in request.body]
        return error(400, f"Unsupported parameter: '{refused[0]}'") if refused else None

    llm.respond = respond
    assert label().json["requests"] == len(texts) + 2
    assert set(llm.requests[-1].body) == {"model", "messages", "max_completion_tokens"}


def test_the_users_options_are_sent_and_decide_the_answer(label, llm, texts):
    label()
    assert label(settings={"teacher.options": "{seed: 1, temperature: null}"}).json["requests"] == len(texts)
    assert set(llm.requests[-1].body) == {"model", "messages", "max_tokens", "seed"}


def test_the_cap_counts_every_request_and_keeps_every_answer(label, llm, texts, written):
    assert "teacher.max_requests=6" in label(settings={"teacher.max_requests": 6, "teacher.model": "null"}).refusal
    assert len(llm.requests) == 6
    assert Counter(row["left_out"] for row in written()) == {None: 5, "not asked": 7}

    llm.requests.clear()
    llm.respond = lambda request: error(500) if len(llm.requests) == 1 else None
    assert label(settings={"teacher.max_requests": 4, "teacher.model": "big"}).code == 2
    assert len(llm.requests) == 4
    llm.respond = lambda request: None
    assert label(settings={"teacher.max_requests": 4, "teacher.model": "big"}).json["labelled"] == len(texts)
    assert label(settings={"teacher.max_requests": 0, "teacher.model": "big"}).json["requests"] == 0


def test_without_a_name_the_only_model_is_taken(label, llm, texts, name):
    unnamed = {"teacher.model": "null"}
    llm.models = [name, "other"]
    assert f"{name}, other" in label(settings=unnamed).refusal
    llm.models = [name]
    assert label(settings=unnamed).code == 0
    assert llm.requests[-1].body["model"] == name

    llm.requests.clear()
    assert label("--dry-run", settings=unnamed).json["requests"] == 1, "the run would ask for the models again"
    assert not llm.requests


@pytest.mark.slow
def test_a_killed_job_sends_no_text_twice_beyond_those_under_way(command, label, llm, texts, name, written, cli):
    llm.respond = lambda request: llm.hang() if request.text in texts[5:] else None
    settings = {"teacher.model": name, "score.judge": "off", "teacher.concurrency": 3}
    line = command("label", "texts.jsonl", "--teacher", llm.url, "--output", "out.jsonl", settings=settings)
    with subprocess.Popen(line) as process:
        try:
            wait_until(lambda: len(llm.requests) == 8)
            assert "Another job is writing" in label().refusal
            assert "a teacher is labelling" in cli("forget", "--text", name, "--yes").refusal
        finally:
            process.kill()

    llm.respond = lambda request: None
    assert label().json["requests"] == 7
    assert [text for text in texts if llm.texts.count(text) > 1] == texts[5:8]
    assert [row["summary"] for row in written()] == list(map(summary_of, texts))
