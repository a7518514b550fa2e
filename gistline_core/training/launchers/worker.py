"""Trains as a further host. Such a host needs no store, no data, and no disk in common with the first host."""

import socket
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from gistline_core.errors import GistlineError, InputError, OutOfMemory, TrainingError, error_of_kind
from gistline_core.messages import log, show_messages
from gistline_core.training.job import Job
from gistline_core.training.launchers import torchrun
from gistline_core.training.launchers.joining import given_token, introduce
from gistline_core.training.launchers.link import Link, gloo_variables
from gistline_core.training.launchers.multi_host import DEFAULT_PORT, JOIN_SECONDS, error_to_json, static_rendezvous

_MAX_PORT = 65535
_CONNECT_TIMEOUT_SECONDS = 10
_SECONDS_TO_LEARN_THE_CAUSE = 3
_LOG_TAIL_CHARACTERS = 1500


def join(address: str) -> None:
    """Takes part in the training whose first host is at `HOST[:PORT]`, and returns once it has succeeded."""
    host, _, port = address.partition(":")
    if not host or (port and not (port.isdecimal() and 0 < int(port) <= _MAX_PORT)):
        raise InputError(f"{address} is not a valid address. Give the first host's, as HOST or HOST:PORT.")
    token = given_token()

    log.info(f"Waiting for the training at {address}")
    deadline = time.monotonic() + JOIN_SECONDS
    while time.monotonic() < deadline:
        try:
            link = Link(socket.create_connection((host, int(port or DEFAULT_PORT)), timeout=_CONNECT_TIMEOUT_SECONDS))
            introduce(link, token)
            invitation = link.receive()
        except OSError:
            time.sleep(1)
            continue

        with suppress(OutOfMemory), closing(link), TemporaryDirectory(prefix="gistline-worker-") as folder:
            job = _receive_job_files(Path(folder), Job.model_validate(invitation["job"]), link)
            log.info(f"Joined as host {invitation['rank']}")
            _train(job, link, static_rendezvous(job, invitation["rank"], host, invitation["port"]))
            return
        deadline = time.monotonic() + JOIN_SECONDS  # memory ran out: the first host retries with smaller micro-batches
    raise TrainingError(f"No training came to {address} in {JOIN_SECONDS // 60} minutes. Check train.rendezvous there.")


def _receive_job_files(folder: Path, job: Job, link: Link) -> Job:
    """Receives the job's files into `folder`, and returns a copy of the job whose paths point there."""
    try:
        link.receive_files(folder)
    except OSError as error:
        raise TrainingError(f"The training's files could not be received: {error}.") from error

    checkpoint = str(folder / "checkpoint") if (folder / "checkpoint").is_dir() else None
    paths = {name: folder / name for name in ("base_folder", "tokenized", "splits", "checkpoint_root")}
    settings = job.settings.model_copy(update={"resume_from_checkpoint": checkpoint})
    job = job.model_copy(update={**paths, "settings": settings})
    job.workdir.mkdir(parents=True)
    return job


def _train(job: Job, link: Link, rendezvous: list[str]) -> None:
    """Runs this host's processes, and reports to the first host each second. Raises the failure of any host."""

    def report(failure: GistlineError | None = None) -> None:
        """Sends the first host this host's failure, or None, and raises the failure in its answer, if any."""
        try:
            link.send(error_to_json(failure) if failure else None)
            answer = link.receive()
        except OSError as error:
            raise failure or TrainingError(f"The first host was lost: {error}.") from error
        if answer:
            raise error_of_kind(*answer)

    try:
        torchrun.launch(job, rendezvous, gloo_variables(link.connection), report)
    except torchrun.ProcessDied:
        # If the cause lies with another host, an answer to one of these reports raises it.
        for _ in range(_SECONDS_TO_LEARN_THE_CAUSE):
            report()
            time.sleep(1)
        log_tail = (job.workdir / "torchrun.log").read_text(errors="replace")[-_LOG_TAIL_CHARACTERS:]
        report(TrainingError(f"A training process died.\n{log_tail}"))
    except GistlineError as error:
        report(error)
    with suppress(OSError):
        link.send("done")


if __name__ == "__main__":
    show_messages(verbose=False)
    join(sys.argv[1])
