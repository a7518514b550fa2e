"""How hosts meet: who is sent a training's job and files, and how a failure reaches all. No process is started."""

import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import psutil
import pytest
from integration.services import free_port
from servers import wait_until
from torch.distributed import TCPStore

from gistline_core.errors import InputError, OutOfMemory, TrainingError
from gistline_core.training.launchers import joining, link, multi_host, torchrun, worker

TOKEN = "the token of this training"


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setenv(joining.TOKEN_VARIABLE, TOKEN)
    monkeypatch.setattr(multi_host, "JOIN_SECONDS", 120)
    monkeypatch.setattr(worker, "JOIN_SECONDS", 120)
    with ThreadPoolExecutor(4) as pool:
        yield pool


@pytest.fixture
def admission():
    with closing(joining.Admission(socket.create_server(("127.0.0.1", 0)), TOKEN)) as admission:
        yield admission


@pytest.fixture
def stranger(admission):
    """A client of the store that has no token."""
    return TCPStore("127.0.0.1", admission.port, timeout=timedelta(seconds=120))


def admitted(admission, pool):
    """The first host's end of a link, and the worker's."""
    asking = pool.submit(joining.ask_to_join, "127.0.0.1", admission.port, TOKEN)
    wait_until(lambda: admission.admit() or asking.done())
    name, workers_end = asking.result()
    return admission.links[name], workers_end


def test_the_store_listens_only_where_it_was_told_to(admission):
    sockets = psutil.Process().net_connections()
    listening = {one.laddr.ip for one in sockets if one.status == "LISTEN" and one.laddr.port == admission.port}
    assert listening == {"127.0.0.1"}


def test_a_host_with_another_token_is_told_so_and_takes_no_rank(admission, monkeypatch, caplog):
    monkeypatch.setenv(joining.TOKEN_VARIABLE, "the token of another training")
    with pytest.raises(InputError, match="has another GISTLINE_JOIN_TOKEN"):
        worker.join(f"127.0.0.1:{admission.port}")
    wait_until(lambda: admission.admit() or "did not have this training's GISTLINE_JOIN_TOKEN" in caplog.text)
    assert not admission.links


def test_a_replayed_request_takes_no_rank_in_this_training_or_the_next(admission, stranger, pool):
    asking = pool.submit(joining.ask_to_join, "127.0.0.1", admission.port, TOKEN)
    request = stranger.queue_pop("requests")
    for _ in range(2):
        stranger.queue_push("requests", request)
    wait_until(lambda: admission.admit() or not stranger.queue_len("requests"))
    assert list(admission.links) == [asking.result()[0]]

    with closing(joining.Admission(socket.create_server(("127.0.0.1", 0)), TOKEN)) as later:
        store = TCPStore("127.0.0.1", later.port)
        store.queue_push("requests", request)
        wait_until(lambda: later.admit() or not store.queue_len("requests"))
        assert not later.links


def test_a_stranger_can_neither_read_a_message_nor_repeat_one(admission, stranger, pool):
    first_hosts_end, workers_end = admitted(admission, pool)
    first_hosts_end.send("a private row")
    assert first_hosts_end.has_unread()
    seen = {key: stranger.get(key) for key in stranger.list_keys()}
    assert "a private row" not in str(seen)
    assert TOKEN not in str(seen)
    assert workers_end.receive() == "a private row"
    assert not first_hosts_end.has_unread()

    (key,) = [key for key in seen if key.startswith("to/")]
    stranger.set(key.removesuffix("2") + "3", seen[key])
    with pytest.raises(PermissionError):
        workers_end.receive()


def test_a_call_that_never_returns_is_given_up(monkeypatch):
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.01)
    never = threading.Event()
    with pytest.raises(ConnectionError):
        link.in_time(never.wait)
    never.set()


def start_hosts(pool, job):
    first = pool.submit(multi_host.launch, job, None)
    return [first, *(pool.submit(worker.join, job.settings.rendezvous) for _ in range(job.settings.nodes - 1))]


def rank_in(rendezvous):
    return int(dict(option.split("=", 1) for option in rendezvous)["--node-rank"])


def test_workers_get_the_files_and_come_back_after_memory_ran_out(pool, make_job, monkeypatch):
    job = make_job(nodes=2, rendezvous=f"127.0.0.1:{free_port()}")
    files = {"large": random.Random(0).randbytes(9 << 20), "empty": b""}  # more than one value of a store can hold
    for name, content in files.items():
        (job.tokenized / name).write_bytes(content)
    received = []

    def train(job, rendezvous, variables, check):
        if rank_in(rendezvous) == 0:
            wait_until(lambda: check() or len(received) == 2)
            return
        received.append({name: (job.tokenized / name).read_bytes() for name in files})
        if len(received) == 1:
            raise OutOfMemory("Out of memory.")

    monkeypatch.setattr(torchrun, "launch", train)
    first, second = start_hosts(pool, job)
    assert isinstance(first.exception(), OutOfMemory)
    multi_host.launch(job, None)
    second.result()
    assert received == [files, files]


@pytest.mark.parametrize(("failing", "message"), [(0, "No good."), (2, "On host 2 (127.0.0.1): No good.")])
def test_a_failure_reaches_every_host_with_its_cause(pool, make_job, monkeypatch, failing, message):
    def train(job, rendezvous, variables, check):
        if rank_in(rendezvous) == failing:
            raise InputError("No good.")
        wait_until(check)

    monkeypatch.setattr(torchrun, "launch", train)
    hosts = start_hosts(pool, make_job(nodes=3, rendezvous=f"127.0.0.1:{free_port()}"))
    assert [repr(host.exception()) for host in hosts] == [repr(InputError(message))] * 3


def test_a_silent_host_is_lost(admission, pool):
    admitted(admission, pool)
    admission._client.set_timeout(timedelta(seconds=0.1))
    with pytest.raises(TrainingError, match=r"Host 1 \(127.0.0.1\) was lost"):
        multi_host._answer(admission)


@pytest.mark.parametrize(
    ("host", "resolved", "expected"),
    [
        ("node1", "127.0.1.1", "0.0.0.0"),
        ("node1", "10.0.0.1", "10.0.0.1"),
        ("localhost", "127.0.0.1", "127.0.0.1"),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1"),
    ],
)
def test_a_name_that_is_mapped_to_loopback_can_be_reached_from_elsewhere(monkeypatch, host, resolved, expected):
    monkeypatch.setattr(socket, "gethostbyname", {host: resolved}.get)
    assert multi_host.listening_address(host) == expected


@pytest.mark.parametrize("token", ["", "short"])
def test_without_a_good_token_nothing_starts(cli, summarize, make_job, monkeypatch, token):
    monkeypatch.setenv(joining.TOKEN_VARIABLE, token)
    address = f"127.0.0.1:{free_port()}"
    assert "export GISTLINE_JOIN_TOKEN=" in cli("worker", address).refusal
    refusal = summarize(settings={"train.nodes": 2, "train.rendezvous": address}).refusal
    assert "export GISTLINE_JOIN_TOKEN=" in refusal
    assert "Training on" not in refusal
    with pytest.raises(InputError, match="GISTLINE_JOIN_TOKEN"):
        multi_host.launch(make_job(nodes=2, rendezvous=address), None)
