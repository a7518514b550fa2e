"""Runs a job to its end, trying again with smaller micro-batches if memory runs out."""

import gc
import shutil
from contextlib import nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gistline_core.errors import OutOfMemory
from gistline_core.files import link_folder
from gistline_core.messages import log
from gistline_core.training.checkpoints.local import recipe_files, workdir_with_recipe, write_recipe
from gistline_core.training.infrastructure import THIS_MACHINE, Infrastructure
from gistline_core.training.job import Job, TrainingRecord
from gistline_core.training.launchers import launch
from gistline_core.training.memory import killed_attempt, noting_attempt


def in_its_earlier_folder(job: Job, infrastructure: Infrastructure = THIS_MACHINE) -> Job:
    """The job, pointed at the folder in which an earlier run began the same training, here or in the bucket."""
    name = workdir_with_recipe(job.recipe, recipe_files(job.checkpoint_root))
    if not name and infrastructure.mirror:
        name = workdir_with_recipe(job.recipe, infrastructure.mirror.recipe_files())
    return job.model_copy(update={"workdir_name": name})


def train(job: Job, folder: Path, infrastructure: Infrastructure = THIS_MACHINE) -> TrainingRecord:
    """Puts the weights in `folder`. The checkpoints stay until `discard` is told that those are safe."""
    job.checkpoint_root.mkdir(parents=True, exist_ok=True)
    if job.workdir.is_dir() and not _is_idle(job.workdir):
        log.info("Another run is doing this very training. Waiting for it.")
    with _lock(job.workdir):
        job.workdir.mkdir(exist_ok=True)
        write_recipe(job)
        if job.finished.is_dir():
            log.info("This training was finished by an earlier run. Taking its weights.")
        else:
            if infrastructure.mirror:
                infrastructure.mirror.download(job.workdir)
            job = _below_the_last_kill(job, infrastructure)
        while not job.finished.is_dir():
            job = _attempt(job, infrastructure)
        if job.device.kind == "cuda":
            gc.collect()  # leaves the GPU's memory to the next step
        link_folder(job.finished / "weights", folder)
        return TrainingRecord.model_validate_json((job.finished / "record.json").read_bytes())


def discard(workdir: Path, infrastructure: Infrastructure = THIS_MACHINE) -> None:
    """Clears a training's checkpoints, unless a run is using them."""
    workdir.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _lock(workdir).acquire(blocking=False):
            shutil.rmtree(workdir, ignore_errors=True)
            if infrastructure.mirror:
                infrastructure.mirror.discard(workdir)
    except Timeout:
        log.info(f"Leaving {workdir}: a run is using it.")


def idle_workdirs(root: Path) -> list[Path]:
    """Those of trainings that were interrupted and are not running now."""
    return sorted(path for path in root.iterdir() if path.is_dir() and _is_idle(path))


def _is_idle(workdir: Path) -> bool:
    with suppress(Timeout), _lock(workdir).acquire(blocking=False):
        return True
    return False


def _lock(workdir: Path) -> FileLock:
    return FileLock(workdir.with_suffix(".lock"))


def _attempt(job: Job, infrastructure: Infrastructure) -> Job:
    """Returns the job to try next if this one does not finish."""
    mirroring = infrastructure.mirror.following(job.workdir) if infrastructure.mirror else nullcontext()
    with suppress(OutOfMemory), noting_attempt(job), mirroring:
        launch(job, infrastructure.cluster)
        return job
    gc.collect()  # the failed trainer holds its tensors in reference cycles
    return _with_smaller_micro_batch(job)


def _below_the_last_kill(job: Job, infrastructure: Infrastructure) -> Job:
    last = killed_attempt(job)
    if last and (
        last.was_oom_killed_here or (infrastructure.cluster and infrastructure.cluster.was_oom_killed(last.host))
    ):
        log.warning("The last try was killed for lack of memory.")
        while job.settings.per_device_train_batch_size >= max(2, last.micro_batch):
            job = _with_smaller_micro_batch(job)
    return job


def _with_smaller_micro_batch(job: Job) -> Job:
    size, accumulation = job.settings.per_device_train_batch_size, job.settings.gradient_accumulation_steps
    if size == 1:
        raise OutOfMemory(
            "Out of memory, even with one example at a time. Try train.gradient_checkpointing=true,\n"
            "train.lora.r=16, train.optim=adafactor, a lower model.max_source_length, or a smaller model."
        )
    parts = next(divisor for divisor in range(2, size + 1) if size % divisor == 0)
    log.warning(
        f"Out of memory with {size} examples at a time. "
        f"Going on with {size // parts}, at the same effective batch of {job.effective_batch}."
    )
    smaller = {"per_device_train_batch_size": size // parts, "gradient_accumulation_steps": accumulation * parts}
    return job.model_copy(update={"settings": job.settings.model_copy(update=smaller)})
