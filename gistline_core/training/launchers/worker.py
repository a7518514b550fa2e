"""What each further host of a training does. It needs no store, no data and no disk in common with the first."""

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
from gistline_core.training.launchers.link import Link, gloo_variables
from gistline_core.training.launchers.multi_host import DEFAULT_PORT, JOIN_SECONDS, described, static_rendezvous


def join(address: str) -> None:
    """Returns when the training at `HOST[:PORT]` has ended well."""
    host, _, port = address.partition(":")
    if not host or (port and not (port.isdecimal() and 0 < int(port) < 65536)):
        raise InputError(f"{address} is not a valid address. Give the first host's, as HOST or HOST:PORT.")
    log.info(f"Waiting for the training at {address}")
    deadline = time.monotonic() + JOIN_SECONDS
    while time.monotonic() < deadline:
        try:
            link = Link(socket.create_connection((host, int(port or DEFAULT_PORT)), timeout=10))
            invitation = link.receive()
        except OSError:
            time.sleep(1)
            continue
        with suppress(OutOfMemory), closing(link), TemporaryDirectory(prefix="gistline-worker-") as folder:
            job = _placed_in(Path(folder), Job.model_validate(invitation["job"]), link)
            log.info(f"Joined as host {invitation['rank']}")
            _train(job, link, static_rendezvous(job, invitation["rank"], host, invitation["port"]))
            return
        deadline = time.monotonic() + JOIN_SECONDS  # the first host tries again, with smaller micro-batches
    raise TrainingError(f"No training came to {address} in {JOIN_SECONDS // 60} minutes. Check train.rendezvous there.")


def _placed_in(folder: Path, job: Job, link: Link) -> Job:
    try:
        link.receive_files(folder)
    except OSError as error:
        raise TrainingError(f"The training's files could not be received: {error}.") from error
    checkpoint = str(folder / "checkpoint") if (folder / "checkpoint").is_dir() else None
    places = {name: folder / name for name in ("base_folder", "tokenized", "splits", "checkpoint_root")}
    job = job.model_copy(
        update={**places, "settings": job.settings.model_copy(update={"resume_from_checkpoint": checkpoint})}
    )
    job.workdir.mkdir(parents=True)
    return job


def _train(job: Job, link: Link, rendezvous: list[str]) -> None:
    def report(failure: GistlineError | None = None) -> None:
        try:
            link.send(failure and described(failure))
            answer = link.receive()
        except OSError as error:
            raise failure or TrainingError(f"The first host was lost: {error}.") from error
        if answer:
            raise error_of_kind(*answer)

    try:
        torchrun.launch(job, rendezvous, gloo_variables(link.connection), report)
    except torchrun.ProcessDied:
        for _ in range(3):  # if the cause lies with another host, that one says so
            report()
            time.sleep(1)
        complaints = (job.workdir / "torchrun.log").read_text(errors="replace")[-1500:]
        report(TrainingError(f"A training process died.\n{complaints}"))
    except GistlineError as error:
        report(error)
    with suppress(OSError):
        link.send("done")


if __name__ == "__main__":
    show_messages(verbose=False)
    join(sys.argv[1])
