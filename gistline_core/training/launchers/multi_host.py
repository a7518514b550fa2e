"""Trains on several hosts, as the first host: it hands out the job and its files, and collects failures."""

import socket
import threading
import time
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

from gistline_core.errors import GistlineError, InputError, TrainingError, error_of_kind
from gistline_core.files import files_under
from gistline_core.messages import log, program
from gistline_core.training.checkpoints.local import Checkpoints
from gistline_core.training.infrastructure import Cluster
from gistline_core.training.job import Job
from gistline_core.training.launchers import torchrun
from gistline_core.training.launchers.joining import TOKEN_VARIABLE, Admission, given_token, new_token
from gistline_core.training.launchers.link import Link, gloo_variables

DEFAULT_PORT = 29400
JOIN_SECONDS = 1800
_FINAL_REPORT_SECONDS = 10
_ADMISSION_POLL_SECONDS = 0.2


def launch(job: Job, cluster: Cluster | None) -> None:
    """Runs the job as its first host. The cluster starts the other hosts; without a cluster, the user does."""
    token = new_token() if cluster else given_token()
    default_address = f"{cluster.own_address}:0" if cluster else f"{socket.gethostname()}:{DEFAULT_PORT}"
    with _listen(job.settings.rendezvous or default_address) as listener:
        host, port = listener.getsockname()
        address = f"{host}:{port}"
        other_hosts = job.settings.nodes - 1
        if not cluster:
            noun = "hosts" if other_hosts > 1 else "host"
            command = f"{program()} worker {address}"
            log.info(f"Waiting for {other_hosts} more {noun}. On each, with the same {TOKEN_VARIABLE}: {command}")
        with cluster.workers(other_hosts, address, token) if cluster else nullcontext():
            _Leader(job, listener).run(token)


def _listen(address: str) -> socket.socket:
    """A server socket at `HOST:PORT`. Raises `InputError` if that address cannot be used."""
    host, _, port = address.rpartition(":")
    try:
        return socket.create_server((host, int(port)))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen for the other hosts at {address}: {error}\n"
            "Set train.rendezvous to this host's address, as they reach it, and a free port."
        ) from error


class _Leader:
    """The first host's side of a training. It runs its own processes, and serves each other host in a thread."""

    def __init__(self, job: Job, listener: socket.socket) -> None:
        self.job = job
        self.listener = listener
        self.files = _files_for_others(job)
        self.failures: list[GistlineError] = []
        self.worker_threads: list[threading.Thread] = []
        with socket.create_server((listener.getsockname()[0], 0)) as probe:
            self.torchrun_port = probe.getsockname()[1]

    def run(self, token: str) -> None:
        """Waits for the other hosts, and then trains on this one. Raises the failure of any host."""
        rendezvous = static_rendezvous(self.job, 0, self.listener.getsockname()[0], self.torchrun_port)
        try:
            # torchrun's port takes anyone, so it opens only once every rank has been given out.
            self._await_workers(Admission(self.listener, token))
            torchrun.launch(self.job, rendezvous, gloo_variables(self.listener), self._raise_first_failure)
        except torchrun.ProcessDied:
            self._await_final_reports()
            self._raise_first_failure()
            raise
        except GistlineError as error:
            self.failures.append(error)
            raise
        finally:
            self._await_final_reports()

    def _await_workers(self, admission: Admission) -> None:
        """Begins to serve each host that is admitted, until all have come. Raises if one fails, or time runs out."""
        nodes = self.job.settings.nodes
        deadline = time.monotonic() + JOIN_SECONDS
        joined = 1  # with this host, so it is also the rank of the next one
        while joined < nodes:
            self._raise_first_failure()
            if time.monotonic() > deadline:
                raise TrainingError(f"Only {joined} of {nodes} hosts came in {JOIN_SECONDS // 60} minutes.")
            if worker := admission.next_worker(_ADMISSION_POLL_SECONDS):
                link, peer = worker
                thread = threading.Thread(target=self._serve_worker, args=(link, joined, peer), daemon=True)
                self.worker_threads.append(thread)
                thread.start()
                joined += 1

    def _raise_first_failure(self) -> None:
        """Raises the first failure of any host, if there has been one."""
        if self.failures:
            raise self.failures[0]

    def _serve_worker(self, link: Link, rank: int, peer: str) -> None:
        """Sends another host the job and its files, and then exchanges reports with it until the training ends.

        The host reports each second: None, its failure, or "done". The answer is the training's first failure, or None.
        """
        try:
            with closing(link):
                link.send({"rank": rank, "port": self.torchrun_port, "job": self.job.model_dump(mode="json")})
                link.send_files(self.files)
                while (report := link.receive()) != "done":
                    if report:
                        self.failures.append(error_of_kind(report[0], f"On host {rank} ({peer}): {report[1]}"))
                    failure = error_to_json(self.failures[0]) if self.failures else None
                    link.send(failure)
                    if failure:
                        return
        except OSError as error:
            cause = f"Host {rank} ({peer}) was lost: {error}.\nThe same commands go on from what was saved."
            self.failures.append(TrainingError(cause))

    def _await_final_reports(self) -> None:
        """Waits a few seconds at most for the other hosts to send their last reports."""
        deadline = time.monotonic() + _FINAL_REPORT_SECONDS
        for thread in self.worker_threads:
            thread.join(max(0, deadline - time.monotonic()))


def static_rendezvous(job: Job, rank: int, host: str, port: int) -> list[str]:
    """The torchrun options that join the host of this `rank` to the first host at `host:port`.

    Ranks are fixed, since the first process must be on the host that keeps the result.
    """
    return [
        f"--nnodes={job.settings.nodes}",
        f"--node-rank={rank}",
        f"--master-addr={host}",
        f"--master-port={port}",
        f"--rdzv-conf=timeout={2 * JOIN_SECONDS}",
    ]


def error_to_json(error: GistlineError) -> list[Any]:
    """The error's class name and message, from which `error_of_kind` rebuilds it on another host."""
    return [type(error).__name__, str(error)]


def _files_for_others(job: Job) -> dict[str, Path]:
    """The local files that the other hosts need, by their relative paths there.

    They are the base model, the tokenized data, the checkpoint to resume if there is one, and the validation rows.
    """
    folders = {"base_folder": job.base_folder, "tokenized": job.tokenized}
    if checkpoint := Checkpoints(job).choose():
        folders["checkpoint"] = checkpoint

    files = {}
    for name, folder in folders.items():
        for path in files_under(folder):
            files[f"{name}/{path.relative_to(folder)}"] = path
    for path in job.splits.glob("validation*"):
        files[f"splits/{path.name}"] = path
    return files
