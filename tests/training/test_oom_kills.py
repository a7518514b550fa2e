"""Which of the kernel's kills for lack of memory count as a training's own."""

import shutil
import subprocess
import sys

import pytest

from gistline_core.errors import TrainingError
from gistline_core.training import oom_kills
from gistline_core.training.launchers import torchrun

V2 = ("0::/jobs/ours", "", "memory.events")
V1 = ("4:memory:/jobs/ours\n0::/", "memory", "memory.oom_control")


class Kernel:
    """The files in which Linux counts kills, for a process in the cgroup `jobs/ours`."""

    def __init__(self, folder, monkeypatch, membership, mount, file):
        self.root, self.file, self.vmstat = folder / "cgroups" / mount, file, folder / "vmstat"
        self.ours = self.root / "jobs" / "ours"
        self.ours.mkdir(parents=True)
        (folder / "membership").write_text(membership)
        monkeypatch.setattr(oom_kills, "_OWN_CGROUPS", folder / "membership")
        monkeypatch.setattr(oom_kills, "_CGROUPS", folder / "cgroups")
        monkeypatch.setattr(oom_kills, "_VMSTAT", self.vmstat)
        self.count()

    def count(self, ours=0, jobs=0, machine=0):
        for file, kills in {self.ours / self.file: ours, self.ours.parent / self.file: jobs}.items():
            file.write_text(f"oom 7\noom_kill {kills}\n")
        self.vmstat.write_text(f"oom_kill {machine}\n")


@pytest.mark.parametrize("version", [V1, V2])
def test_only_a_kill_in_our_cgroup_counts(tmp_path, monkeypatch, version):
    kernel = Kernel(tmp_path, monkeypatch, *version)
    before = oom_kills.oom_counters()
    kernel.count(jobs=1, machine=1)
    assert not oom_kills.oom_kill_since(before)
    kernel.count(ours=1, jobs=2, machine=2)
    assert oom_kills.oom_kill_since(before)


@pytest.mark.parametrize(("version", "jobs", "counts"), [(V2, 0, False), (V2, 1, True), (V1, 0, True)])
def test_once_our_cgroup_is_gone_the_next_wider_counter_decides(tmp_path, monkeypatch, version, jobs, counts):
    kernel = Kernel(tmp_path, monkeypatch, *version)
    before = oom_kills.oom_counters()
    kernel.count(jobs=jobs, machine=1)
    shutil.rmtree(kernel.ours)
    assert oom_kills.oom_kill_since(before) == counts


def test_a_note_without_counters_opens_and_is_no_evidence():
    note = '{"micro_batch": 4, "host": "a", "booted": 0, "oom_kills": 0}'
    assert not oom_kills.Attempt.model_validate_json(note).was_oom_killed_here


@pytest.mark.parametrize(
    ("exit_code", "ours", "message"), [(-9, 1, "Out of memory"), (-9, 0, "died of SIGKILL"), (-11, 1, "tells how")]
)
def test_only_a_killed_process_ran_out_of_memory(make_job, tmp_path, monkeypatch, exit_code, ours, message):
    job = make_job(processes=2)
    job.workdir.mkdir()
    kernel, popen = Kernel(tmp_path, monkeypatch, *V2), subprocess.Popen

    def failing_torchrun(command, **options):
        if "torch.distributed.run" in command:
            kernel.count(ours=ours, machine=1)
            command = [sys.executable, "-c", f"raise SystemExit('failed (exitcode: {exit_code}) local_rank: 0')"]
        return popen(command, **options)

    monkeypatch.setattr(subprocess, "Popen", failing_torchrun)
    with pytest.raises(TrainingError, match=message):
        torchrun.launch(job)
