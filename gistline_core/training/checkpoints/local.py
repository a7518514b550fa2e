"""A training's checkpoints on disk. Only a complete one, of the same recipe, is ever resumed."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from gistline_core import migrations
from gistline_core.errors import InputError, TrainingError
from gistline_core.files import atomic_file, files_under
from gistline_core.messages import log
from gistline_core.training.job import Job, Recipe

CONTENTS_FILE = "checkpoint.json"
RECIPE_FILE = "recipe.json"
"""The file, beside a training's checkpoints, that says which training the folder belongs to."""


class CheckpointContents(BaseModel):
    """A checkpoint's `checkpoint.json`. It lists the other files, so that a missing or cut one is noticed."""

    recipe: Recipe | None
    """None if the recipe was not stored, and is known to differ from that of the job which reads the file."""
    code: str
    step: int
    precision: str | None
    """None where it was not recorded. Such a training used bf16 only on a GPU."""
    files: dict[str, int]
    """The size in bytes of each file, by name."""


def step_of(checkpoint: Path) -> int:
    """The number of optimizer steps that had been taken when a checkpoint was saved."""
    return int(json.loads((checkpoint / CONTENTS_FILE).read_bytes())["step"])


def steps_in(workdir: Path) -> list[int]:
    """The steps of the checkpoints in a training's folder, lowest first."""
    return sorted(int(path.name.partition("-")[2]) for path in workdir.glob("checkpoint-*"))


def write_recipe(job: Job) -> None:
    """Writes the job's recipe into its folder, so that a later run finds the folder whatever its name is."""
    with atomic_file(job.workdir / RECIPE_FILE) as partial:
        partial.write_text(json.dumps(migrations.CHECKPOINT.stamp({"recipe": job.recipe.document()}), indent=2))


def recipe_files(root: Path) -> dict[str, bytes | None]:
    """The name of each training's folder under `root`, with the content of its recipe file, or None if it has none."""
    recipes: dict[str, bytes | None] = {}
    for folder in root.glob("*/"):
        try:
            recipes[folder.name] = (folder / RECIPE_FILE).read_bytes()
        except OSError:
            recipes[folder.name] = None
    return recipes


def workdir_with_recipe(recipe: Recipe, candidates: dict[str, bytes | None]) -> str | None:
    """The name of the first training folder with an equal recipe, or None. `candidates` come from `recipe_files`."""
    for name, content in sorted(candidates.items()):
        try:
            # A folder without a recipe file is identified by its name alone.
            stored: dict[str, Any] = json.loads(content) if content else {"identity": name}
            upgraded = migrations.CHECKPOINT.upgrade(stored, name, recipe.document())
            if Recipe.model_validate(upgraded["recipe"]) == recipe:
                return name
        except (ValueError, InputError):  # the folder of another training, which may be damaged or newer
            continue
    return None


class Checkpoints:
    """The checkpoints of one job."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def at(self, step: int) -> Path:
        """The folder in which the checkpoint of this step belongs."""
        return self.job.workdir / f"checkpoint-{step}"

    def find(self, step: int) -> Path:
        """The folder of this training's complete checkpoint of `step`. Raises `TrainingError` if there is none.

        It may be in the job's own folder, or be `train.resume_from_checkpoint`, or lie beside that checkpoint.
        """
        places = [self.at(step)]
        if named := self.job.settings.resume_from_checkpoint:
            places += [Path(named), Path(named).with_name(self.at(step).name)]
        for place in places:
            if not self._why_unusable(place) and step_of(place) == step:
                return place
        raise TrainingError(
            f"The best weights are those of step {step}, and {self.at(step)} is gone or damaged.\n"
            f"Delete {self.job.workdir} to train afresh."
        )

    def seal(self, folder: Path, step: int, precision: str) -> None:
        """Completes a checkpoint by writing the list of its contents."""
        sizes = {path.name: path.stat().st_size for path in files_under(folder)}
        contents = {
            "recipe": self.job.recipe.document(),
            "code": self.job.code,
            "step": step,
            "precision": precision,
            "files": sizes,
        }
        (folder / CONTENTS_FILE).write_text(json.dumps(migrations.CHECKPOINT.stamp(contents), indent=2))

    def to_resume(self) -> Path | None:
        """The checkpoint that `choose` picks, which is also announced in the log. None if training starts afresh."""
        checkpoint = self.choose()
        if checkpoint:
            log.info(f"Resuming from step {step_of(checkpoint):,}: {checkpoint}")
            if self._contents(checkpoint).code != self.job.code:
                log.warning(
                    "gistline or a library has changed since that checkpoint was saved. "
                    f"To train afresh, delete {self.job.workdir}."
                )
        return checkpoint

    def precision_after(self, checkpoint: Path | None) -> str:
        """The precision, `fp32` or `bf16`, in which to train from this checkpoint on, or from the start for None.

        With `train.precision=auto`, a training that began in float32 stays in float32.
        """
        device, asked = self.job.device, self.job.settings.precision
        if checkpoint and asked == "auto":
            stored = self._contents(checkpoint).precision
            if stored == "fp32" or (stored is None and device.kind == "cpu"):
                return "fp32"
        return device.precision(asked)

    def choose(self) -> Path | None:
        """The checkpoint that `train.resume_from_checkpoint` names, or else the latest usable one, or else None.

        Raises `InputError` if the named checkpoint cannot be resumed.
        """
        if named := self.job.settings.resume_from_checkpoint:
            if reason := self._why_unusable(Path(named)):
                raise InputError(
                    f"train.resume_from_checkpoint: {named} {reason}.\n"
                    "Name another checkpoint, or leave the key out to go on from this training's last one."
                )
            return Path(named)
        return self.latest()

    def latest(self) -> Path | None:
        """The newest usable checkpoint in the job's own folder, or None."""
        for step in reversed(steps_in(self.job.workdir)):
            if not (reason := self._why_unusable(self.at(step))):
                return self.at(step)
            log.warning(f"Skipping {self.at(step)}: it {reason}.")
        return None

    def rotate(self, newest: int, best: int | None) -> None:
        """Deletes all checkpoints but that of step `best` and the last `save_total_limit` up to step `newest`."""
        steps = steps_in(self.job.workdir)
        kept = [step for step in steps if step <= newest][-self.job.settings.save_total_limit :]
        for step in set(steps) - {*kept, best}:
            # The folder is moved first, so that an upload sees either all of its files or none.
            with TemporaryDirectory(dir=self.job.workdir) as trash:
                self.at(step).rename(Path(trash) / "deleted")

    def _contents(self, checkpoint: Path) -> CheckpointContents:
        """The checkpoint's `checkpoint.json`, upgraded to the current format."""
        stored = json.loads((checkpoint / CONTENTS_FILE).read_bytes())
        return CheckpointContents(**migrations.CHECKPOINT.upgrade(stored, checkpoint, self.job.recipe.document()))

    def _why_unusable(self, checkpoint: Path) -> str | None:
        """Why this job cannot resume the checkpoint, as the end of a sentence. None if it can."""
        try:
            contents = self._contents(checkpoint)
        except (OSError, ValueError):
            return "is not a complete gistline checkpoint"
        if contents.recipe != self.job.recipe:
            return "was made with other data or settings"
        for name, size in contents.files.items():
            if not (checkpoint / name).is_file() or (checkpoint / name).stat().st_size != size:
                return f"is incomplete ({name} is missing or cut short)"
        return None
