"""Trains on several hosts, as the first host: it hands out the job and its files, and collects failures.

The hosts speak in turns. Each further host reports None, or its failure. The first host answers with None, a chunk of a
file, `Start`, or at last `Ended`.
"""

import socket
import time
from collections.abc import Iterator
from contextlib import closing, nullcontext, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import psutil

from gistline_core.errors import GistlineError, InputError, TrainingError, error_of_kind, plural
from gistline_core.files import files_under
from gistline_core.messages import log, program
from gistline_core.training.checkpoints.local import Checkpoints
from gistline_core.training.infrastructure import Cluster
from gistline_core.training.job import Job
from gistline_core.training.launchers import joining, torchrun

DEFAULT_PORT = 29400
JOIN_SECONDS = 1800
_SECONDS_TO_LEARN_THE_CAUSE = 8  # longer than a further host waits before it reports its own failure
_FAREWELL_SECONDS = 10
_POLL_SECONDS = 0.1
_CHUNK_BYTES = 1 << 22  # a `TCPStore` takes values of up to 8 MiB


class Start(NamedTuple):
    """The order to train: the job, the further hosts in the order of their ranks, and torchrun's port."""

    job: Job
    workers: list[joining.Worker]
    port: int


class Ended(Exception):
    """The training is over. The argument is its failure, or None."""


def launch(job: Job, cluster: Cluster | None) -> None:
    """Runs the job as its first host. The cluster starts the other hosts; without a cluster, the user does."""
    token = joining.new_token() if cluster else joining.given_token()
    files = _files_for_others(job)
    default_address = f"{cluster.own_address}:0" if cluster else f"{socket.gethostname()}:{DEFAULT_PORT}"
    host, _, port = (job.settings.rendezvous or default_address).rpartition(":")
    with closing(joining.Admission(_listen(host, int(port)), token)) as admission:
        address, others = f"{host}:{admission.port}", job.settings.nodes - 1
        if not cluster:
            log.info(
                f"Waiting for {plural(others, 'more host')}. On each, set the same {joining.TOKEN_VARIABLE} and run: "
                f"{program()} worker {address}"
            )
        with cluster.workers(others, address, token) if cluster else nullcontext():
            try:
                _lead(job, files, admission)
            except BaseException as error:
                unexplained = TrainingError(f"The first host ended with {error!r}.")
                _end(admission, error if isinstance(error, GistlineError) else unexplained)
                raise
            _end(admission, None)


def listening_address(host: str) -> str:
    """The IP address to listen on, so that other hosts reach this one as `host`.

    Debian and Ubuntu map a host's own name to loopback. Which of its addresses the others know it by is then unknown.
    """
    address = socket.gethostbyname(host)
    is_mapped_to_loopback = ip_address(address).is_loopback and host not in ("localhost", address)
    return joining.EVERY_ADDRESS if is_mapped_to_loopback else address


def _listen(host: str, port: int) -> socket.socket:
    """A server socket for the other hosts. Raises `InputError` if that address cannot be used."""
    try:
        return socket.create_server((listening_address(host), port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen for the other hosts at {host}:{port}: {error}\n"
            "Set train.rendezvous to HOST:PORT, with the address at which they reach this host and a free port."
        ) from error


def _lead(job: Job, files: dict[str, Path], admission: joining.Admission) -> None:
    """Waits for the other hosts, sends them the files and the job, and trains. Raises the failure of any host."""
    deadline = time.monotonic() + JOIN_SECONDS
    while (hosts := len(admission.links) + 1) < job.settings.nodes:
        if time.monotonic() > deadline:
            raise TrainingError(
                f"Only {hosts} of the {job.settings.nodes} hosts joined within {JOIN_SECONDS // 60} minutes.\n"
                "Check that the others have started, and that they can reach this host (train.rendezvous)."
            )
        admission.admit()
        _answer(admission)
        time.sleep(_POLL_SECONDS)
    for chunk in _chunks(files):
        _answer(admission, chunk)

    # torchrun's port takes anyone, so it opens only now that every rank has its host.
    with socket.create_server((admission.host, 0)) as probe:
        start = Start(job, list(admission.links), probe.getsockname()[1])
    _answer(admission, start)
    variables = gloo_variables(start.workers[0].reached) or gloo_variables(admission.host)
    try:
        torchrun.launch(job, static_rendezvous(start, 0, admission.host), variables, lambda: _answer(admission))
    except torchrun.ProcessDied:
        for _ in range(_SECONDS_TO_LEARN_THE_CAUSE):  # if it lies with another host, one of these raises it
            time.sleep(1)
            _answer(admission)
        raise


def _answer(admission: joining.Admission, answer: object = None) -> None:
    """Waits for each further host's report, and answers it. Raises if one has failed or is lost."""
    for rank, (worker, link) in enumerate(admission.links.items(), 1):
        try:
            if failure := link.receive():
                raise error_of_kind(type(failure).__name__, f"On host {rank} ({worker.address}): {failure}")
            link.send(answer)
        except OSError as error:
            cause = f"Host {rank} ({worker.address}) was lost: {error}."
            raise TrainingError(f"{cause}\nThe same commands go on from what was saved.") from error


def _end(admission: joining.Admission, failure: GistlineError | None) -> None:
    """Tells the further hosts how the training ended, and leaves them a few seconds to read it."""
    deadline = time.monotonic() + _FAREWELL_SECONDS
    with suppress(OSError):
        for link in admission.links.values():
            link.send(Ended(failure))
        while any(link.has_unread() for link in admission.links.values()) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)


def _chunks(files: dict[str, Path]) -> Iterator[tuple[str, bytes]]:
    """Each file's name with one piece of its content after another. An empty file has one piece."""
    for name, path in files.items():
        with path.open("rb") as file:
            for _ in range(0, path.stat().st_size or 1, _CHUNK_BYTES):
                yield name, file.read(_CHUNK_BYTES)


def static_rendezvous(start: Start, rank: int, host: str) -> list[str]:
    """The torchrun options that join the host of this `rank` to the first host at `host`.

    Ranks are fixed, since the first process must be on the host that keeps the result.
    """
    return [
        f"--nnodes={start.job.settings.nodes}",
        f"--node-rank={rank}",
        f"--master-addr={host}",
        f"--master-port={start.port}",
        f"--rdzv-conf=timeout={2 * JOIN_SECONDS}",
    ]


def gloo_variables(address: str) -> dict[str, str]:
    """The environment variable that makes gloo use the network interface with this address. Empty if none has it.

    By default gloo goes by the host's name, which on many systems resolves to loopback.
    """
    for interface, entries in psutil.net_if_addrs().items():
        if any(entry.address == address for entry in entries):
            return {"GLOO_SOCKET_IFNAME": interface}
    return {}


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
