"""Trains in several processes on this host."""

import json
import logging
import os
import subprocess
import sys
import threading
import traceback
from pathlib import Path

from gistline_core import errors
from gistline_core.inference.device import Device
from gistline_core.messages import log
from gistline_core.training.job import Job
from gistline_core.training.launchers import in_process


def launch(job: Job) -> None:
    """torchrun ends all workers as soon as one dies."""
    job_file, failure_file = job.workdir / "job.json", job.workdir / "failure.json"
    failure_file.unlink(missing_ok=True)
    threads = max(1, (job.device.threads or os.cpu_count() or 1) // job.processes)
    job_file.write_text(
        job.model_copy(update={"device": Device(job.device.kind, threads)}).model_dump_json(), encoding="utf-8"
    )
    rendezvous = ["--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", *rendezvous, f"--nproc-per-node={job.processes}"]
    search_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONSAFEPATH": "1", "PYTHONPATH": search_path, "OMP_NUM_THREADS": str(threads)}
    command += ["--no-python", sys.executable, "-c", f"import {__name__} as this; this.work()", str(job_file)]
    with (
        (torchrun_log := job.workdir / "torchrun.log").open("w") as complaints,
        subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=2, stderr=complaints) as torchrun,
    ):
        if torchrun.wait() == 0:
            return
    if failure_file.is_file():
        kind, message = json.loads(failure_file.read_bytes())
        raise getattr(errors, kind, errors.TrainingError)(message)
    raise errors.TrainingError(
        f"A training process died; {torchrun_log} tells how.\nThe same command goes on from the last checkpoint."
    )


def work() -> None:
    """What each of torchrun's processes does."""
    job = Job.model_validate_json(Path(sys.argv[1]).read_bytes())
    os.dup2(1, 2)  # torchrun's own complaints go to a file; ours go to the person
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    logging.captureWarnings(True)
    logging.getLogger().addHandler(logging.NullHandler())
    if os.environ["RANK"] == "0":
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    try:
        in_process.launch(job)
    except Exception as error:
        known = isinstance(error, errors.GistlineError)
        report = job.workdir / f"failure-{os.getpid()}.json"
        report.write_text(json.dumps([type(error).__name__, str(error) if known else traceback.format_exc()]))
        if "Connection" not in str(error) and not (job.workdir / "failure.json").exists():  # not a peer's death
            report.rename(job.workdir / "failure.json")
        os._exit(1)
    os._exit(0)  # gloo can hang in the interpreter's shutdown


def _end_with_the_run() -> None:
    """The run holds our standard input open. Once it is killed, nobody is waiting for these weights."""
    os.read(0, 1)
    os._exit(1)
