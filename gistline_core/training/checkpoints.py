"""A training's checkpoints on disk. Only a complete one, of the same job, is ever resumed."""

import json
import shutil
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from gistline_core.errors import InputError, TrainingError
from gistline_core.files import files_under
from gistline_core.inference.manifest import FORMAT_VERSION, check_format
from gistline_core.messages import log
from gistline_core.training.job import Job

CONTENTS_FILE = "checkpoint.json"


def step_of(checkpoint: Path) -> int:
    return int(_contents(checkpoint)["step"])


def steps_in(workdir: Path) -> list[int]:
    return sorted(int(path.name.partition("-")[2]) for path in workdir.glob("checkpoint-*"))


def _contents(checkpoint: Path) -> Any:
    return json.loads((checkpoint / CONTENTS_FILE).read_bytes())


class Checkpoints:
    def __init__(self, job: Job) -> None:
        self.job = job

    def at(self, step: int) -> Path:
        return self.job.workdir / f"checkpoint-{step}"

    def find(self, step: int) -> Path:
        """An earlier checkpoint of this training: one of its own, or one beside the named checkpoint."""
        places = [self.at(step)]
        if named := self.job.settings.resume_from_checkpoint:
            places += [Path(named), Path(named).with_name(self.at(step).name)]
        for place in places:
            if not self._fault(place) and step_of(place) == step:
                return place
        raise TrainingError(
            f"The best weights are those of step {step}, and {self.at(step)} is gone or damaged.\n"
            f"Delete {self.job.workdir} to train afresh."
        )

    def seal(self, folder: Path, step: int, precision: str) -> None:
        """Lists what belongs to a checkpoint, so that a missing or cut file is noticed."""
        sizes = {path.name: path.stat().st_size for path in files_under(folder)}
        contents = {
            "format_version": FORMAT_VERSION,
            "identity": self.job.identity,
            "code": self.job.code,
            "step": step,
            "precision": precision,
            "files": sizes,
        }
        (folder / CONTENTS_FILE).write_text(json.dumps(contents, indent=2))

    def to_resume(self) -> Path | None:
        if checkpoint := self.choose():
            log.info(f"Resuming from step {step_of(checkpoint):,}: {checkpoint}")
            if _contents(checkpoint)["code"] != self.job.code:
                log.warning(f"gistline or a library has changed since. To train afresh, delete {self.job.workdir}.")
        return checkpoint

    def precision_after(self, checkpoint: Path | None) -> str:
        """A training that began in float32 ends in it. Format 1 stored no precision, and used bf16 only on a GPU."""
        device, asked = self.job.device, self.job.settings.precision
        if checkpoint and asked == "auto":
            stored = _contents(checkpoint).get("precision", "fp32" if device.kind == "cpu" else None)
            asked = "fp32" if stored == "fp32" else asked
        return device.precision(asked)

    def choose(self) -> Path | None:
        """The named checkpoint, or else the last complete one."""
        if named := self.job.settings.resume_from_checkpoint:
            if fault := self._fault(Path(named)):
                raise InputError(
                    f"train.resume_from_checkpoint: {named} {fault}.\n"
                    "Name another, or leave the key out to go on from this training's last checkpoint."
                )
            return Path(named)
        for step in reversed(steps_in(self.job.workdir)):
            if not (fault := self._fault(self.at(step))):
                return self.at(step)
            log.warning(f"Skipping {self.at(step)}: it {fault}.")
        return None

    def rotate(self, newest: int, best: int | None) -> None:
        steps = steps_in(self.job.workdir)
        kept = [step for step in steps if step <= newest][-self.job.settings.save_total_limit :]
        for step in set(steps) - {*kept, best}:
            shutil.rmtree(self.at(step).rename(mkdtemp(dir=self.job.workdir)))  # an upload sees all or none

    def _fault(self, folder: Path) -> str | None:
        try:
            contents = _contents(folder)
        except (OSError, ValueError):
            return "is not a complete gistline checkpoint"
        check_format(contents["format_version"], folder)
        if contents["identity"] != self.job.identity:
            return "was made with other data or settings"
        for name, size in contents["files"].items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != size:
                return f"is incomplete ({name} is missing or cut short)"
        return None
