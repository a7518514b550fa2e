"""The tests of a process share one temporary store: ZenML's start-up costs more than a tiny run."""

import atexit
import functools
import gc
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest


def _folder_in_memory():
    """Linux's shared memory, if it has room and can run the tests' scripts. Else None, for the usual temporary folder.

    Each commit to a store waits for the disk, which can double the time of a run in a process of its own.
    """
    folder = "/dev/shm"
    if not os.access(folder, os.W_OK) or os.statvfs(folder).f_flag & os.ST_NOEXEC:
        return None
    return folder if shutil.disk_usage(folder).free > 8e9 else None


STATE = Path(tempfile.mkdtemp(prefix="gistline-tests-", dir=_folder_in_memory())).resolve()
atexit.register(shutil.rmtree, STATE, ignore_errors=True)
for variable in [name for name in os.environ if name.startswith(("ZENML_", "MLFLOW_", "GISTLINE_NOTIFY"))]:
    del os.environ[variable]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process that a test starts compiles the package again
os.environ |= {
    "ZENML_CONFIG_PATH": str(STATE / "zenml"),
    "HF_ASSETS_CACHE": str(STATE / "assets"),
    "HF_METRICS_CACHE": str(STATE / "metrics"),
    "HF_MODULES_CACHE": str(STATE / "modules"),
    "HF_HUB_CACHE": str(STATE / "hub"),
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
}

import gistline  # noqa: E402  (turns telemetry off before a test imports a library)

RUN_PY = Path(__file__).parents[1] / "run.py"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """The tests' folders lie beside the store, and are deleted with it. To keep them, give `--basetemp`."""
    config.option.basetemp = config.option.basetemp or str(STATE / "tmp")


def _without_syncing(connection, _):
    """A tiny run commits 600 times, and a temporary store need not survive a power cut."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous=OFF")


with suppress(ImportError):  # the tests of accelerators run without ZenML and its libraries
    import sqlalchemy

    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", _without_syncing)


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        assert self.code == 2, self.err
        assert "Traceback" not in self.err, self.err
        return self.err


def flags(arguments, settings):
    pairs = [("--set", f"{key}={value}") for key, value in (settings or {}).items()]
    return [str(argument) for argument in (*arguments, *(part for pair in pairs for part in pair))]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture(autouse=True)
def _quick_collections():
    """Each training has the garbage collected, and searching the libraries' objects would take as long as training."""
    gc.set_threshold(50_000)
    gc.freeze()


@pytest.fixture(scope="session")
def _installation_read_once():
    """For each run, ZenML lists the packages, looks for its integrations and hashes the materializers' code again."""
    from zenml.environment import Environment
    from zenml.integrations.registry import integration_registry
    from zenml.utils import source_code_utils

    Environment.get_python_packages = staticmethod(functools.cache(Environment.get_python_packages))
    integration_registry.activate_integrations = functools.cache(integration_registry.activate_integrations)
    source_code_utils.get_hashed_source_code = functools.cache(source_code_utils.get_hashed_source_code)


@pytest.fixture
def lean_runs(_installation_read_once, monkeypatch):
    """Runs without what only ZenML's dashboard shows: logs, heartbeats and the artifacts' metadata.

    A test that searches the store for a secret or a text must not use this, since those are places to search.
    """
    from gistline.launch.step_placement import zenml_options

    switches = ("enable_step_logs", "enable_pipeline_logs", "enable_heartbeat", "enable_artifact_metadata")
    monkeypatch.setattr(
        "gistline.launch.run.zenml_options",
        lambda config, stack: zenml_options(config, stack) | dict.fromkeys(switches, False),
    )


@pytest.fixture
def cli(capfd):
    """The command line, in this process. `settings` become `--set` flags."""
    from gistline.cli import execute

    def run(*arguments, settings=None):
        capfd.readouterr()
        code = execute(flags(arguments, settings))
        return Finished(code, *capfd.readouterr())

    return run


@pytest.fixture
def command():
    """The argument list that starts the command line in a process of its own."""
    return lambda *arguments, settings=None: [sys.executable, str(RUN_PY), *flags(arguments, settings)]


@pytest.fixture
def fresh_cli(command):
    def run(*arguments, settings=None, env=None, stdin=""):
        line = command(*arguments, settings=settings)
        done = subprocess.run(line, env=os.environ | (env or {}), input=stdin, capture_output=True, text=True)
        return Finished(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def name():
    """A registry name that no other test has."""
    return f"model-{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny, untrained model of an architecture."""
    import tiny

    root = tmp_path_factory.mktemp("models")
    return lambda kind="t5": root / kind if (root / kind).exists() else tiny.build_model(kind, root / kind)


@pytest.fixture(scope="session")
def orders(tmp_path_factory):
    """A folder of split rows that a tiny model learns in a second."""
    import tiny

    return tiny.write_orders(tmp_path_factory.mktemp("orders"))


@pytest.fixture(scope="session")
def public_data():
    if not (folder := os.environ.get("GISTLINE_TEST_DATA")):
        pytest.skip("set GISTLINE_TEST_DATA to the folder of public data sets")
    return Path(folder)


@pytest.fixture
def summarize(cli, tiny_model, orders, name):
    """Runs the main job on a tiny model, under this test's own name."""
    import tiny

    def run(*arguments, data=orders, model=None, settings=None):
        fixed = ("--pipeline", "summarize", "--data", data, "--model", model or tiny_model(), "--name", name, "--json")
        return cli(*fixed, *arguments, settings=tiny.QUICK | (settings or {}))

    return run


@pytest.fixture
def registry():
    from gistline_core.registry.client import Registry

    return Registry.for_tracker()


@pytest.fixture(scope="session")
def champion(tiny_model, orders):
    """The result of a run that made `orders@1` the champion. Tests leave that name as it is.

    It takes nothing from the cache, so its steps and artifacts are its own whichever tests ran before.
    """
    import tiny

    settings = tiny.QUICK | {"train.eval_strategy": "steps", "train.eval_steps": 30}
    return gistline.run("summarize", data=orders, model=tiny_model(), name="orders", settings=settings, cache=False)
