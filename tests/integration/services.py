"""Starts real servers on loopback, and stops them again."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import requests

ROOT = Path(__file__).parents[2]
PATIENCE = 1200
"""Seconds. Far more than any wait takes, so that only a hang reaches it."""

# Below the range that outgoing connections draw from, and apart for each pytest worker.
_FIRST_PORT = 20_000 + 1_000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_ports = iter(random.sample(range(_FIRST_PORT, _FIRST_PORT + 1_000), 1_000))


def program(name):
    return shutil.which(name) or pytest.fail(f"{name} is not on PATH. docs/scale.md says what these tests need.")


def free_port():
    for port in _ports:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("No port is free.")


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.5)
    return found


def answers(url, **options):
    with suppress(requests.RequestException):
        return requests.get(url, timeout=10, **options).ok
    return False


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def serving(folder, command, ready=lambda: True, env=None):
    """The server's data is thrown away, so it is killed rather than waited for."""
    folder.mkdir(exist_ok=True)
    log, arguments = folder / "server.log", [str(part) for part in command]
    with log.open("wb") as output:
        server = subprocess.Popen(
            arguments, cwd=folder, env=os.environ | (env or {}), stdout=output, stderr=output, start_new_session=True
        )
    try:
        wait_for(lambda: server.poll() is not None or ready(), f"{arguments[0]}, whose log is {log}")
        assert server.poll() is None, log.read_text()[-4000:]
        yield
    finally:
        kill_tree(server)


def run(*command, env=None, cwd=None):
    """The standard output of a command that must succeed."""
    arguments, variables = [str(part) for part in command], os.environ | (env or {})
    done = subprocess.run(arguments, env=variables, cwd=cwd, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-6000:]
    return done.stdout


def python(code, env):
    """Code that needs a ZenML client of its own: a process can have only one."""
    with TemporaryDirectory() as folder:
        (script := Path(folder, "client.py")).write_text(f"import gistline\nfrom zenml.client import Client\n{code}")
        return run(sys.executable, script, env=env | {"ZENML_ENABLE_RICH_TRACEBACK": "false"})
