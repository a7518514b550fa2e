"""Trainings in several processes, against one process at the same effective batch."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from integration.services import PATIENCE, ROOT, kill_tree, program, run, wait_for
from training.conftest import make_job, new_folder, trained  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.slow

STEPS = {"max_steps": 120, "save_steps": 5, "dropout": 0.0, "extra": {"optim": "sgd"}, "learning_rate": 0.05}
VALIDATED = {"eval_strategy": "steps", "eval_steps": 60, "load_best_model_at_end": True}
HALVED = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2}
TRAIN = """
import sys
from pathlib import Path
from gistline_core.training.job import Job
from gistline_core.training.run import train
train(Job.model_validate_json(sys.argv[1]), Path("weights"))
"""


@pytest.fixture
def start(new_folder):
    """Starts a command with a home of its own. What it gives back waits for the exit code and the output."""
    with ExitStack() as running:

        def start(*command):
            home = new_folder()
            variables = os.environ | {"HOME": str(home), "ZENML_CONFIG_PATH": str(home), "TMPDIR": str(home)}
            variables["GISTLINE_JOIN_TOKEN"] = "the token of these tests"
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = subprocess.Popen(command, cwd=home, env=variables, start_new_session=True, **pipes)
            running.callback(kill_tree, process)
            return process

        yield start


@pytest.fixture
def hosts(start):
    """The command prefixes of two network namespaces, at 10.9.0.1 and 10.9.0.2, that reach only each other."""
    holders = [start(program("unshare"), "--net", "sh", "-c", "echo; exec sleep infinity") for _ in range(2)]
    assert [holder.stdout.readline() for holder in holders] == ["\n", "\n"]
    prefixes = [("nsenter", f"--target={holder.pid}", "--net") for holder in holders]
    run(*prefixes[0], program("ip"), *f"link add wire1 type veth peer name wire2 netns {holders[1].pid}".split())
    for number, prefix in enumerate(prefixes, 1):
        for order in (
            f"address add 10.9.0.{number}/24 dev wire{number}",
            f"link set wire{number} up",
            "link set lo up",
        ):
            run(*prefix, "ip", *order.split())
    return prefixes


def ending(process):
    output = process.communicate(timeout=PATIENCE)[0]
    return process.returncode, output


def await_a_checkpoint(job, process):
    wait_for(lambda: process.poll() is not None or any(job.workdir.glob("checkpoint-*")), "a checkpoint")


def assert_as_one_process(several, one):
    assert several.record.processes == 2
    assert several.record.resumed_from_step >= 5
    assert several.distance(one) < 1e-4 < 1e-2 < one.distance(one.job.base_folder)
    for name in ("eval_loss", "eval_rougeL"):
        assert several.curve(name) == pytest.approx(one.curve(name), rel=1e-3)


def test_two_hosts_match_one_process_and_go_on_after_one_is_lost(trained, make_job, hosts, start):
    job = make_job(nodes=2, rendezvous="10.9.0.1:29400", **STEPS, **VALIDATED, **HALVED)

    def both():
        first = start(*hosts[0], sys.executable, "-c", TRAIN, job.model_dump_json())
        return first, start(*hosts[1], sys.executable, ROOT / "run.py", "worker", "10.9.0.1")

    first, second = both()
    await_a_checkpoint(job, first)
    run(*hosts[1], "ip", "link", "set", "wire2", "down")
    assert "Host 1 (10.9.0.2) was lost" in ending(first)[1]
    assert "The first host was lost" in ending(second)[1]

    run(*hosts[1], "ip", "link", "set", "wire2", "up")
    for code, output in map(ending, both()):
        assert code == 0, output
    assert_as_one_process(trained(job), trained(**STEPS, **VALIDATED))


def test_two_sharded_processes_match_one_and_go_on_after_sigterm(trained, make_job, start):
    adamw = STEPS | {"extra": {"adam_epsilon": 1e-3}, "learning_rate": 0.002}  # its moments are sharded too
    adamw["fast_path"] = False  # as with FSDP; the padding-free pass makes other batches
    job = make_job(processes=2, sharding="fsdp", **adamw, **VALIDATED, **HALVED)
    await_a_checkpoint(job, first := start(sys.executable, "-c", TRAIN, job.model_dump_json()))
    first.terminate()
    assert "stopped by SIGTERM. The same command goes on from step" in (output := ending(first)[1]), output
    assert_as_one_process(trained(job), trained(**adamw, **VALIDATED))
