"""Trains in several processes on this host."""

import json
import logging
import os
import re
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from gistline_core import errors
from gistline_core.config.settings import check_processes
from gistline_core.inference.device import Device, gpu_count
from gistline_core.messages import log
from gistline_core.training.job import Job
from gistline_core.training.launchers import in_process
from gistline_core.training.memory import oom_kills
from gistline_core.training.sigterm import on_sigterm

_ALONE = ("--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
_PEER_IS_GONE = re.compile("Connection|Broken pipe|remote process exited")


class ProcessDied(errors.TrainingError):
    """Without saying why. Where there are other hosts, the cause may lie there."""


def launch(
    job: Job,
    rendezvous: Sequence[str] = _ALONE,
    variables: Mapping[str, str] = {},
    check: Callable[[], None] = lambda: None,
) -> None:
    """torchrun ends all processes as soon as one dies. So does an error from `check`, which is called each second."""
    if job.device.kind != "cpu":
        check_processes(job.processes, gpu_count())
    job_file, failure_file = job.workdir / "job.json", job.workdir / "failure.json"
    failure_file.unlink(missing_ok=True)
    threads = max(1, (job.device.threads or os.cpu_count() or 1) // job.processes)
    job_file.write_text(
        job.model_copy(update={"device": Device(job.device.kind, threads)}).model_dump_json(), encoding="utf-8"
    )
    command = [sys.executable, "-m", "torch.distributed.run", *rendezvous, f"--nproc-per-node={job.processes}"]
    command += ["--no-python", sys.executable, "-c", f"import {__name__} as this; this.work()", str(job_file)]
    search_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]))
    ours = {"PYTHONSAFEPATH": "1", "PYTHONPATH": search_path, "OMP_NUM_THREADS": str(threads)}
    environment, kills = {**variables, **os.environ, **ours}, oom_kills()
    with (
        (torchrun_log := job.workdir / "torchrun.log").open("w") as complaints,
        subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=2, stderr=complaints) as torchrun,
        on_sigterm(lambda: _pass_on_sigterm(torchrun.pid)),
    ):
        try:
            while torchrun.poll() is None:
                check()
                with suppress(subprocess.TimeoutExpired):
                    torchrun.wait(1)
        finally:
            torchrun.kill()  # its processes end when their input closes
    if torchrun.returncode == 0:
        return
    if failure_file.is_file():
        raise errors.error_of_kind(*json.loads(failure_file.read_bytes()))
    if oom_kills() > kills:
        raise errors.OutOfMemory("Out of memory.")
    raise ProcessDied(
        f"A training process died; {torchrun_log} tells how.\nThe same command goes on from the last checkpoint."
    )


def _pass_on_sigterm(torchrun: int) -> None:
    """Straight to the processes: torchrun would allow them only 30 seconds to save."""
    with suppress(psutil.NoSuchProcess):
        for process in psutil.Process(torchrun).children() or [psutil.Process(torchrun)]:
            process.terminate()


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
        is_echo = not known and _PEER_IS_GONE.search(str(error))
        if not is_echo and not (job.workdir / "failure.json").exists():
            report.rename(job.workdir / "failure.json")
        os._exit(1)
    os._exit(0)  # gloo can hang in the interpreter's shutdown


def _end_with_the_run() -> None:
    """The run holds our standard input open. Once it is killed, nobody is waiting for these weights."""
    os.read(0, 1)
    os._exit(1)
