"""Trains as a further host. Such a host needs no store, no data, and no disk in common with the first host."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from gistline_core.errors import GistlineError, InputError, OutOfMemory, TrainingError, explaining_failed_writes
from gistline_core.messages import log, show_messages
from gistline_core.training.job import Job
from gistline_core.training.launchers import multi_host, torchrun
from gistline_core.training.launchers.joining import Worker, ask_to_join, given_token
from gistline_core.training.launchers.link import Link
from gistline_core.training.launchers.multi_host import DEFAULT_PORT, JOIN_SECONDS, Ended, Start

_MAX_PORT = 65535
_SECONDS_TO_LEARN_THE_CAUSE = 3
_LOG_TAIL_CHARACTERS = 1500


def join(address: str) -> None:
    """Takes part in the training whose first host is at `HOST[:PORT]`, and returns once it has succeeded."""
    host, _, port = address.partition(":")
    if not host or (port and not (port.isdecimal() and 0 < int(port) <= _MAX_PORT)):
        raise InputError(f"{address} is not a valid address. Give the first host's address, as HOST or HOST:PORT.")
    token = given_token()

    log.info(f"Waiting for the training at {address}")
    deadline = time.monotonic() + JOIN_SECONDS
    while time.monotonic() < deadline:
        try:
            worker, link = ask_to_join(host, int(port or DEFAULT_PORT), token)
        except OSError:
            time.sleep(1)
            continue

        try:
            _take_part(worker, link)
        except Ended as ended:
            (failure,) = ended.args
            if not failure:
                return
            if not isinstance(failure, OutOfMemory):
                raise failure from None
        deadline = time.monotonic() + JOIN_SECONDS  # memory ran out: the first host retries with smaller micro-batches
    raise TrainingError(
        f"No training was found at {address} within {JOIN_SECONDS // 60} minutes.\n"
        "Check that the first host's run has started, and that its train.rendezvous is this address."
    )


def _take_part(worker: Worker, link: Link) -> NoReturn:
    """Does this host's part of the training, and goes on reporting until that raises `Ended`."""
    failure = None
    try:
        with TemporaryDirectory(prefix="gistline-worker-") as folder:
            _train(worker, link, Path(folder))
    except GistlineError as error:
        failure = error
    while True:
        _report(link, failure)
        time.sleep(1)


def _train(worker: Worker, link: Link, folder: Path) -> None:
    """Receives the files into `folder`, and then runs this host's processes, with a report each second."""
    while not isinstance(answer := _report(link), Start):
        if answer:
            name, chunk = answer
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with explaining_failed_writes(), (folder / name).open("ab") as file:
                file.write(chunk)

    job, rank = _in_folder(answer.job, folder), answer.workers.index(worker) + 1
    job.workdir.mkdir(parents=True)
    log.info(f"Joined as host {rank}")
    rendezvous = multi_host.static_rendezvous(answer, rank, worker.reached)
    try:
        torchrun.launch(job, rendezvous, multi_host.gloo_variables(worker.address), lambda: _report(link))
    except torchrun.ProcessDied as error:
        for _ in range(_SECONDS_TO_LEARN_THE_CAUSE):  # if it lies with another host, one of these raises it
            _report(link)
            time.sleep(1)
        log_tail = (job.workdir / "torchrun.log").read_text(errors="replace")[-_LOG_TAIL_CHARACTERS:]
        raise TrainingError(f"A training process died.\n{log_tail}") from error


def _report(link: Link, failure: GistlineError | None = None) -> Any:
    """Sends the first host this host's failure, or None, and returns its answer. `Ended` is raised instead."""
    try:
        link.send(failure)
        answer = link.receive()
    except OSError as error:
        answer = Ended(failure or TrainingError(f"The first host was lost: {error}."))
    if isinstance(answer, Ended):
        raise answer
    return answer


def _in_folder(job: Job, folder: Path) -> Job:
    """A copy of the job whose paths point to the files that were received into `folder`."""
    checkpoint = str(folder / "checkpoint") if (folder / "checkpoint").is_dir() else None
    paths = {name: folder / name for name in ("base_folder", "tokenized", "splits", "checkpoint_root")}
    settings = job.settings.model_copy(update={"resume_from_checkpoint": checkpoint})
    return job.model_copy(update={**paths, "settings": settings})


if __name__ == "__main__":
    show_messages(verbose=False)
    join(sys.argv[1])
