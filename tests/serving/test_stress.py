"""The server under load: batching, limits, failures and shutdown.

The tests hold the model at a gate, so that they see the order of events without relying on a clock.
"""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import servers
from servers import wait_until

from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.inference.manifest import Guard
from gistline_core.serving import limits
from gistline_core.serving.server import http_server
from gistline_core.serving.service import Service

LONG_TEXT = " ".join(["please send one red lamp today."] * 3000)


class Gate:
    """Stands in for a predictor's `forward`: records each batch, and holds it until the test releases a turn."""

    def __init__(self, predictor):
        self.forward = predictor.forward
        self.batches = []
        self.turns = threading.Semaphore(0)
        predictor.forward = self

    def __call__(self, sources, decoding):
        self.batches.append(sources)
        assert self.turns.acquire(timeout=120)
        return self.forward(sources, decoding)

    def open(self):
        """Lets all further batches through."""
        self.turns.release(10_000)


@pytest.fixture
def gate(served, start):
    """A closed gate before the served model. It opens when the test ends, so that the server can stop."""
    gate = Gate(served.predictor)
    yield gate
    gate.open()


def test_clients_share_a_batch_and_each_gets_its_own_answer(start, gate, answers):
    server = start()
    texts = list(answers)[:9]
    with ThreadPoolExecutor(9) as clients:
        replies = [clients.submit(server.predict, texts[0])]
        wait_until(lambda: gate.batches)
        replies += [clients.submit(server.predict, text) for text in texts[1:]]
        wait_until(lambda: server.gauge("gistline_queue") == 8)
        gate.open()
    assert list(map(len, gate.batches)) == [1, 8]
    assert [reply.result()["results"][0]["text"] for reply in replies] == [answers[text] for text in texts]


def test_a_short_text_passes_a_long_one_whose_work_ends_with_its_client(start, gate):
    server = start()
    long = server.begin(json.dumps({"inputs": [LONG_TEXT]}))
    wait_until(lambda: gate.batches)
    queued = server.gauge("gistline_queue")
    with ThreadPoolExecutor(1) as client:
        short = client.submit(server.predict, "send one blue clock")
        wait_until(lambda: server.gauge("gistline_queue") == queued + 1)
        gate.turns.release(2)
        assert short.result()["results"][0]["text"].startswith("the customer wants")
    wait_until(lambda: len(gate.batches) == 3)
    assert server.gauge("gistline_queue") > 0

    long.close()
    wait_until(lambda: server.gauge("gistline_requests_in_flight") == server.gauge("gistline_queue") == 0)
    gate.open()
    server.predict("send one blue clock")
    assert len(gate.batches) == 4


@pytest.mark.parametrize("held", ["guard_judge", "rerank_judge"])
def test_requests_wait_in_line_for_a_judge_and_leave_it_with_their_clients(start, served, held):
    read, opened = [], threading.Event()

    def believing(sources, summaries):
        return [check_summary(summary, summary, [100]) for summary in summaries]

    def slow(sources, summaries):
        read.extend(sources)
        assert opened.wait(120)
        return believing(sources, summaries)

    predictor = served.predictor
    predictor.manifest = predictor.manifest.with_guard(Guard(threshold=50, judge="own"))
    if held == "rerank_judge":
        predictor.manifest = predictor.manifest.with_decoding(rerank=2, rerank_judge="other")
    predictor.guard_judge = believing
    setattr(predictor, held, slow)

    server = start()
    with ExitStack() as stack:
        stack.callback(opened.set)
        first = stack.enter_context(server.begin(json.dumps({"inputs": [LONG_TEXT[:95]]})))
        wait_until(lambda: read)
        with server.begin(json.dumps({"inputs": [LONG_TEXT[:127]] * 3})):
            wait_until(lambda: len(server.service.batcher._for_judge) == 2)
            assert server.gauge("gistline_queue") == 3
        wait_until(lambda: server.gauge("gistline_requests_in_flight") == 1)
        assert server.gauge("gistline_queue") == 0
        opened.set()
        assert b" 200 " in first.recv(100)
    assert read == [LONG_TEXT[:95]]


def test_large_requests_leave_room_for_small_ones(start):
    server = start()
    stalled = [server.begin("{", length=950_000) for _ in range(3)]
    wait_until(lambda: server.gauge("gistline_requests_in_flight") == 3)
    refused = server.post("/predict", {"inputs": ["a" * 950_000]})
    assert refused.status_code == 429
    assert refused.headers["Retry-After"] == "2"
    assert server.predict("send one blue clock")["results"]
    for connection in stalled:
        connection.close()
    wait_until(lambda: server.gauge("gistline_requests_in_flight") == 0)


def test_the_queue_is_bounded(start, gate, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REQUESTS", 4)
    server = start()
    with ThreadPoolExecutor(4) as clients:
        taken = [clients.submit(server.predict, "a lamp") for _ in range(4)]
        wait_until(lambda: server.gauge("gistline_requests_in_flight") == 4)
        assert server.post("/invocations", {"inputs": ["a"]}).status_code == 429
        assert server.get("/health").status_code == 200
        gate.open()
    assert all(reply.result()["results"] for reply in taken)


def test_a_stalled_upload_is_ended_and_slow_work_is_not(start, gate, monkeypatch):
    monkeypatch.setattr(limits, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(limits, "UPLOAD_SECONDS", 0.5)
    server = start()
    with server.begin('{"inputs": ["a lamp"]}') as slow:
        wait_until(lambda: gate.batches)
        with server.begin('{"inputs"', length=100) as stalled:
            assert b" 408 " in stalled.recv(100)
        gate.open()
        assert b" 200 " in slow.recv(100)


HEALTH = b"HEAD /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def is_closed_by_the_server(connection):
    """Waits for the connection's next bytes, and returns whether it ended instead."""
    try:
        return connection.recv(1000) == b""
    except ConnectionResetError:
        return True


def test_a_connection_without_a_whole_header_is_closed_and_one_in_use_is_not(start, gate, monkeypatch):
    server = start()
    with server.connect() as kept_alive, server.connect() as reused:
        for connection in (kept_alive, reused):
            connection.sendall(HEALTH)
            assert b" 200 " in connection.recv(1000)
        monkeypatch.setattr(limits, "HEADER_SECONDS", 0.5)

        with server.begin('{"inputs": ["a lamp"]}') as slow, server.connect() as silent, server.connect() as half:
            for connection in (half, reused):
                connection.sendall(HEALTH[:20])
            assert all(map(is_closed_by_the_server, (silent, half, reused)))
            gate.open()
            assert b" 200 " in slow.recv(100)
        kept_alive.sendall(HEALTH)
        assert b" 200 " in kept_alive.recv(1000)


def test_an_idle_connection_outlasts_a_load_balancers():
    assert http_server(app=None).config.timeout_keep_alive > 60


def test_the_connection_that_has_waited_longest_makes_room_for_a_new_one(start, gate, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 8)
    monkeypatch.setattr(limits, "HEADER_SECONDS", 600)
    server = start()
    with server.begin('{"inputs": ["a lamp"]}') as at_work, ExitStack() as stack:
        wait_until(lambda: gate.batches)
        idle = [stack.enter_context(server.connect()) for _ in range(20)]
        assert server.get("/health").status_code == 200
        assert is_closed_by_the_server(idle[0])
        idle[-1].sendall(HEALTH)
        assert b" 200 " in idle[-1].recv(1000)
        gate.open()
        assert b" 200 " in at_work.recv(100)


def test_a_body_of_no_stated_length_has_the_same_limit(start):
    parts = (b" " * 100_000 for _ in range(11))
    assert start().post("/predict", data=parts, headers={"Content-Type": "application/json"}).status_code == 413


def test_the_models_failure_is_a_500_for_the_request_that_caused_it(start, served, gate):
    poison = served.predictor.vocabulary.encode(["clock"])[0][0]
    real_forward = gate.forward

    def fragile(sources, decoding):
        if any(poison in source for source in sources):
            raise RuntimeError("out of memory")
        return real_forward(sources, decoding)

    server = start()
    gate.forward = fragile
    with ThreadPoolExecutor(3) as clients:
        replies = [clients.submit(server.post, "/invocations", {"inputs": ["chair"]})]
        wait_until(lambda: gate.batches)
        replies += [clients.submit(server.post, "/invocations", {"inputs": [text]}) for text in ("clock", "lamp")]
        wait_until(lambda: server.gauge("gistline_queue") == 2)
        gate.open()
    assert [reply.result().status_code for reply in replies] == [200, 500, 200]


def test_work_that_outlasts_the_drain_is_told_to_come_back(served, gate):
    with ThreadPoolExecutor(1) as client, servers.in_a_thread(Service(served)) as server:
        reply = client.submit(server.post, "/predict", {"inputs": ["a lamp"]})
        reply.add_done_callback(lambda _: gate.open())
        wait_until(lambda: gate.batches)
    assert reply.result().status_code == 503
    assert reply.result().headers["Retry-After"] == "2"


def test_sigterm_finishes_what_has_begun_and_no_stalled_client_holds_it(champion, command, tmp_path):
    with servers.as_a_command(command("serve", "orders", "--port", 0), tmp_path / "log") as server, server.connect():
        body = '{"inputs": ["send one red lamp"]}'
        with server.begin("{", length=100), server.begin(body[:5], length=len(body)) as begun:
            wait_until(lambda: server.gauge("gistline_requests_in_flight") == 2)
            server.process.terminate()
            begun.sendall(body[5:].encode())
            assert b" 200 " in begun.recv(100)
            assert server.process.wait(120) == 0
    assert "Traceback" not in (tmp_path / "log").read_text()
