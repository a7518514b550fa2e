"""Which build of PyTorch `make install` asks for. Stand-ins take the place of Python and of the machine's programs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FROM_OWN_INDEXES = r"pip install .*torch==[\d.]+\+cpu\n"
FROM_PYTORCH = r"pip install .*torch==[\d.]+\+cpu --index-url https://download.pytorch.org/whl/cpu\n"


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def install(*variables, system="Linux", gpu=False, pip_fails_on="nothing"):
    """Runs `make install` in this folder. Its output has the arguments of each call of pip."""
    for file in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / file, file)
    write_program(Path("bin/uname"), f"echo {system}")
    write_program(Path("bin/nvidia-smi"), "true" if gpu else "false")
    write_program(Path(".venv/bin/python"), f'echo "$*"; case "$*" in {pip_fails_on}) exit 1; esac')
    line = ["make", "--silent", "--always-make", "install", "PYTHON=true", *variables]
    path = f"{Path('bin').resolve()}:{os.environ['PATH']}"
    return subprocess.run(line, env={"PATH": path}, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("system", "gpu", "variables", "cpu_build"),
    [
        ("Linux", False, [], True),
        ("Linux", True, [], False),
        ("Linux", False, ["TORCH_BUILD=cuda"], False),
        ("Linux", True, ["TORCH_BUILD=cpu"], True),
        ("Darwin", False, [], False),
    ],
)
def test_the_build_suits_the_machine_unless_one_is_chosen(system, gpu, variables, cpu_build):
    calls = install(*variables, system=system, gpu=gpu).stdout
    assert bool(re.search(FROM_OWN_INDEXES, calls)) == cpu_build
    assert "--editable" in calls


def test_pytorchs_index_is_asked_only_if_pips_own_lack_the_build():
    assert not re.search(FROM_PYTORCH, install().stdout)
    assert re.search(FROM_PYTORCH, install(pip_fails_on="*+cpu").stdout)


def test_cuda_is_not_downloaded_in_place_of_a_missing_cpu_build():
    done = install(pip_fails_on="*+cpu*")
    assert done.returncode
    assert "--editable" not in done.stdout


def test_an_update_keeps_the_chosen_build():
    install("TORCH_BUILD=cuda")
    assert "+cpu" not in install().stdout


def test_an_update_keeps_a_build_that_was_not_noted():
    Path(".venv").mkdir()
    Path(".venv/installed").touch()
    assert "+cpu" not in install().stdout


def test_another_build_needs_a_new_environment():
    install("TORCH_BUILD=cpu")
    assert "Delete .venv" in install("TORCH_BUILD=cuda").stderr


def test_an_unknown_build_is_refused():
    assert "TORCH_BUILD must be cpu or cuda" in install("TORCH_BUILD=gpu").stderr
