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

import joblib
import psutil

from gistline_core import errors
from gistline_core.config.settings import check_processes
from gistline_core.inference.device import Device, gpu_count
from gistline_core.messages import log
from gistline_core.training.job import Job
from gistline_core.training.launchers import in_process
from gistline_core.training.oom_kills import oom_counters, oom_kill_since
from gistline_core.training.sigterm import on_sigterm, stop

_SINGLE_HOST_RENDEZVOUS = ("--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
_PEER_IS_GONE = re.compile("Connection|Broken pipe|remote process exited")
_SIGKILL = 9  # Windows lacks the name
_KILLED_PROCESS = re.compile(rf"exitcode\s*: -{_SIGKILL}\b")  # in torchrun's log
_HOW_TO_GO_ON = "The same command goes on from what was saved."
_STDIN, _STDOUT, _STDERR = 0, 1, 2  # file descriptors


class ProcessDied(errors.TrainingError):
    """A training process died without reporting why. Where there are other hosts, the cause may lie with one."""


def launch(
    job: Job,
    rendezvous: Sequence[str] = _SINGLE_HOST_RENDEZVOUS,
    variables: Mapping[str, str] = {},
    check: Callable[[], object] = lambda: None,
) -> None:
    """Runs the job's processes on this host under torchrun, waits for them, and raises the failure of any.

    `variables` are defaults for their environment. `check` is called each second. All processes end as soon as one
    dies or `check` raises.
    """
    if job.device.kind != "cpu":
        check_processes(job.processes, gpu_count())
    failure_file = job.workdir / "failure.json"
    failure_file.unlink(missing_ok=True)

    threads = max(1, (job.device.threads or joblib.cpu_count()) // job.processes)  # it obeys Slurm's affinity
    process_job = job.model_copy(update={"device": Device(job.device.kind, threads)})
    job_file = job.workdir / "job.json"
    job_file.write_text(process_job.model_dump_json(), encoding="utf-8")

    command = [sys.executable, "-m", "torch.distributed.run", *rendezvous, f"--nproc-per-node={job.processes}"]
    command += ["--no-python", sys.executable, "-c", f"import {__name__} as this; this.work()", str(job_file)]
    environment = _environment(variables, threads)
    torchrun_log = job.workdir / "torchrun.log"
    counters = oom_counters()
    terminated = threading.Event()
    with (
        torchrun_log.open("w") as log_file,
        subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=_STDERR, stderr=log_file) as torchrun,
        on_sigterm(lambda: _pass_on_sigterm(torchrun.pid, terminated)),
    ):
        try:
            while torchrun.poll() is None:
                check()
                with suppress(subprocess.TimeoutExpired):
                    torchrun.wait(1)
        finally:
            torchrun.kill()  # its processes end when their input closes

    if failure_file.is_file():
        raise errors.error_of_kind(*json.loads(failure_file.read_bytes()))
    if terminated.is_set():  # while the processes were starting or ending, when they report nothing
        stop()
    if torchrun.returncode == 0:
        return
    log_text = torchrun_log.read_text(errors="replace")
    if torchrun.returncode == -_SIGKILL or _KILLED_PROCESS.search(log_text):
        if oom_kill_since(counters):
            raise errors.OutOfMemory("Out of memory.")
        if f"failed (exitcode: -{_SIGKILL})" in log_text:  # the first to fail, so no other host is the cause
            raise errors.TrainingError(f"A training process died of SIGKILL.\n{_HOW_TO_GO_ON}")
    raise ProcessDied(f"A training process died; {torchrun_log} tells how.\n{_HOW_TO_GO_ON}")


def _environment(defaults: Mapping[str, str], threads: int) -> dict[str, str]:
    """The environment for torchrun: this process's, over `defaults`, set up to import this copy of gistline."""
    package_root = str(Path(__file__).parents[3])
    search_path = os.pathsep.join(filter(None, [package_root, os.environ.get("PYTHONPATH")]))
    quiet = {"TORCH_CPP_LOG_LEVEL": "ERROR"}  # or each process warns when it finds no unused weights
    required = {"PYTHONSAFEPATH": "1", "PYTHONPATH": search_path, "OMP_NUM_THREADS": str(threads)}
    return {**quiet, **defaults, **os.environ, **required}


def _pass_on_sigterm(torchrun_pid: int, terminated: threading.Event) -> None:
    """Sets `terminated`, and sends SIGTERM to the training processes, or to torchrun if it has started none yet.

    They get the signal directly because torchrun would allow them only 30 seconds to save.
    """
    terminated.set()
    with suppress(psutil.NoSuchProcess):
        for process in psutil.Process(torchrun_pid).children() or [psutil.Process(torchrun_pid)]:
            process.terminate()


def work() -> None:
    """The entry point of each of torchrun's processes: runs the job whose file is `sys.argv[1]`, and exits."""
    job = Job.model_validate_json(Path(sys.argv[1]).read_bytes())
    os.dup2(_STDOUT, _STDERR)  # torchrun's own errors go to a file, but this process's go to the user
    threading.Thread(target=_exit_with_the_run, daemon=True).start()

    logging.captureWarnings(True)
    logging.getLogger().addHandler(logging.NullHandler())
    if os.environ["RANK"] == "0":
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)

    try:
        in_process.launch(job)
    except Exception as error:
        _report_failure(job, error)
        os._exit(1)
    os._exit(0)  # gloo can hang in the interpreter's shutdown


def _report_failure(job: Job, error: Exception) -> None:
    """Writes the error being handled to a file in the job's folder.

    The file becomes `failure.json`, which `launch` reads, unless another process has reported first or the error only
    says that another process is gone.
    """
    is_explained = isinstance(error, errors.GistlineError)
    message = str(error) if is_explained else traceback.format_exc()
    report = job.workdir / f"failure-{os.getpid()}.json"
    report.write_text(json.dumps([type(error).__name__, message]))

    caused_by_peer = not is_explained and _PEER_IS_GONE.search(str(error))
    if not caused_by_peer and not (job.workdir / "failure.json").exists():
        report.replace(job.workdir / "failure.json")


def _exit_with_the_run() -> None:
    """Waits for standard input to close, and then ends this process.

    The run that launched the training holds that input open. Once the run is killed, nothing needs the weights.
    """
    os.read(_STDIN, 1)
    os._exit(1)
