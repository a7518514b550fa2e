"""Trains on several hosts. This one is the first: it hands out the job and its files, and hears of failures."""

import socket
import threading
import time
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

from gistline_core.errors import GistlineError, InputError, TrainingError, error_of_kind
from gistline_core.files import files_under
from gistline_core.messages import log, program
from gistline_core.training.checkpoints.local import Checkpoints
from gistline_core.training.infrastructure import Cluster
from gistline_core.training.job import Job
from gistline_core.training.launchers import torchrun
from gistline_core.training.launchers.link import Link, gloo_variables

DEFAULT_PORT = 29400
JOIN_SECONDS = 1800
_LAST_WORD_SECONDS = 10


def launch(job: Job, cluster: Cluster | None) -> None:
    address = f"{cluster.own_address}:0" if cluster else f"{socket.gethostname()}:{DEFAULT_PORT}"
    with _listen(job.settings.rendezvous or address) as listener:
        address, others = "{}:{}".format(*listener.getsockname()), job.settings.nodes - 1
        if not cluster:
            log.info(f"Waiting for {others} more host{'s' * (others > 1)}. On each: {program()} worker {address}")
        with cluster.workers(others, address) if cluster else nullcontext():
            _Leader(job, listener).run()


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    try:
        return socket.create_server((host, int(port)))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen for the other hosts at {address}: {error}\n"
            "Set train.rendezvous to this host's address, as they reach it, and a free port."
        ) from error


class _Leader:
    def __init__(self, job: Job, listener: socket.socket) -> None:
        self.job, self.listener, self.files = job, listener, _files_for_others(job)
        self.failures: list[GistlineError] = []
        self.attendants: list[threading.Thread] = []
        self.deadline = time.monotonic() + JOIN_SECONDS
        with socket.create_server((listener.getsockname()[0], 0)) as probe:
            self.torchrun_port = probe.getsockname()[1]

    def run(self) -> None:
        self.listener.setblocking(False)
        rendezvous = static_rendezvous(self.job, 0, self.listener.getsockname()[0], self.torchrun_port)
        try:
            torchrun.launch(self.job, rendezvous, gloo_variables(self.listener), self._check)
        except torchrun.ProcessDied:
            self._await_last_words()
            self._check_failures()
            raise
        except GistlineError as error:
            self.failures.append(error)
            raise
        finally:
            self._await_last_words()

    def _check(self) -> None:
        self._check_failures()
        with suppress(BlockingIOError):
            while (rank := len(self.attendants) + 1) < self.job.settings.nodes:
                connection, (peer, _) = self.listener.accept()
                self.attendants.append(threading.Thread(target=self._attend, args=(Link(connection), rank, peer)))
                self.attendants[-1].daemon = True
                self.attendants[-1].start()
        if rank < self.job.settings.nodes and time.monotonic() > self.deadline:
            raise TrainingError(f"Only {rank} of {self.job.settings.nodes} hosts came in {JOIN_SECONDS // 60} minutes.")

    def _check_failures(self) -> None:
        if self.failures:
            raise self.failures[0]

    def _attend(self, link: Link, rank: int, peer: str) -> None:
        """The other host reports each second, and is answered with the training's failure, if there is one."""
        try:
            with closing(link):
                link.send({"rank": rank, "port": self.torchrun_port, "job": self.job.model_dump(mode="json")})
                link.send_files(self.files)
                while (report := link.receive()) != "done":
                    if report:
                        self.failures.append(error_of_kind(report[0], f"On host {rank} ({peer}): {report[1]}"))
                    link.send(failure := described(self.failures[0]) if self.failures else None)
                    if failure:
                        return
        except OSError as error:
            cause = f"Host {rank} ({peer}) was lost: {error}.\nThe same commands go on from the last checkpoint."
            self.failures.append(TrainingError(cause))

    def _await_last_words(self) -> None:
        deadline = time.monotonic() + _LAST_WORD_SECONDS
        for attendant in self.attendants:
            attendant.join(max(0, deadline - time.monotonic()))


def static_rendezvous(job: Job, rank: int, host: str, port: int) -> list[str]:
    """Ranks are fixed, since the first process must be on the host that keeps the result."""
    place = [f"--master-addr={host}", f"--master-port={port}", f"--rdzv-conf=timeout={2 * JOIN_SECONDS}"]
    return [f"--nnodes={job.settings.nodes}", f"--node-rank={rank}", *place]


def described(error: GistlineError) -> list[Any]:
    return [type(error).__name__, str(error)]


def _files_for_others(job: Job) -> dict[str, Path]:
    folders = {"base_folder": job.base_folder, "tokenized": job.tokenized, "checkpoint": Checkpoints(job).choose()}
    files = {
        f"{name}/{path.relative_to(folder)}": path
        for name, folder in folders.items()
        if folder
        for path in files_under(folder)
    }
    return files | {f"splits/{path.name}": path for path in job.splits.glob("validation*")}
