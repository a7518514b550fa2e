"""The join token: who is sent a training's job and files."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from integration.services import free_port
from servers import wait_until

from gistline_core.errors import InputError, TrainingError
from gistline_core.training.launchers import joining, multi_host, worker
from gistline_core.training.launchers.link import Link

TOKEN = "the token of this training"


def connect(port):
    return closing(Link(socket.create_connection(("127.0.0.1", port))))


def test_only_a_host_with_the_token_is_sent_anything_or_takes_a_rank(make_job, monkeypatch, caplog, tmp_path):
    caplog.set_level("INFO", "gistline")
    monkeypatch.setenv(joining.TOKEN_VARIABLE, TOKEN)
    port = free_port()
    job = make_job(nodes=3, rendezvous=f"127.0.0.1:{port}")  # the third never comes, so no process is started
    with ThreadPoolExecutor(1) as pool:
        first_host = pool.submit(multi_host.launch, job, None)
        wait_until(lambda: "Waiting for 2 more hosts" in caplog.text)
        with connect(port) as silent, connect(port) as mistaken, connect(port) as right:
            with pytest.raises(InputError, match="has another GISTLINE_JOIN_TOKEN"):
                joining.introduce(mistaken, "the token of another training")
            with pytest.raises(ConnectionError):
                mistaken.receive_bytes(1)

            joining.introduce(right, TOKEN)
            invitation = right.receive()
            right.receive_files(tmp_path / "received")

            silent.receive_bytes(32)  # the challenge
            silent.connection.shutdown(socket.SHUT_WR)
            with pytest.raises(ConnectionError):
                silent.receive_bytes(1)
        with pytest.raises(TrainingError, match=r"Host 1 .* was lost"):
            first_host.result()

    assert invitation["rank"] == 1
    assert (tmp_path / "received" / "base_folder" / "model.safetensors").is_file()
    assert "127.0.0.1 did not have this training's GISTLINE_JOIN_TOKEN" in caplog.text
    assert TOKEN not in caplog.text + str(invitation)


def test_a_worker_refuses_a_training_with_another_token(monkeypatch):
    monkeypatch.setenv(joining.TOKEN_VARIABLE, TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        admission = joining.Admission(listener, joining.new_token())
        joined = pool.submit(worker.join, f"127.0.0.1:{listener.getsockname()[1]}")
        while not joined.done():
            assert admission.next_worker(0.01) is None
    assert isinstance(joined.exception(), InputError)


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
