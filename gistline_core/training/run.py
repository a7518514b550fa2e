"""Runs a job to its end, trying again with smaller micro-batches if memory runs out."""

import shutil
from contextlib import nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gistline_core.errors import OutOfMemory, Stopped
from gistline_core.files import keep_private, link_folder
from gistline_core.inference.freed_memory import release_models
from gistline_core.messages import log
from gistline_core.training.checkpoints.local import (
    Checkpoints,
    recipe_files,
    step_of,
    workdir_with_recipe,
    write_recipe,
)
from gistline_core.training.infrastructure import THIS_MACHINE, Infrastructure
from gistline_core.training.job import Job, TrainingRecord
from gistline_core.training.launchers import launch
from gistline_core.training.oom_kills import killed_attempt, noting_attempt
from gistline_core.training.sigterm import on_sigterm, stop


def in_its_earlier_folder(job: Job, infrastructure: Infrastructure = THIS_MACHINE) -> Job:
    """A copy of the job that uses the folder in which an earlier run began the same training, if there is one.

    The folder is looked for on this machine, and then in the bucket.
    """
    name = workdir_with_recipe(job.recipe, recipe_files(job.checkpoint_root))
    if not name and infrastructure.mirror:
        name = workdir_with_recipe(job.recipe, infrastructure.mirror.recipe_files())
    return job.model_copy(update={"workdir_name": name})


def train(job: Job, folder: Path, infrastructure: Infrastructure = THIS_MACHINE) -> TrainingRecord:
    """Runs the job to its end, puts the trained weights in `folder`, and returns the training's record.

    The checkpoints stay. Call `discard` once the weights are safely stored.
    """
    job.checkpoint_root.mkdir(parents=True, exist_ok=True)
    if job.workdir.is_dir() and not _is_idle(job.workdir):
        log.info("Another run is training the same model with the same data and settings. This run waits for it.")

    with _lock(job.workdir):
        job.workdir.mkdir(exist_ok=True)
        keep_private(job.workdir)
        write_recipe(job)
        if job.finished.is_dir():
            log.info("This training was finished by an earlier run, so its weights are reused.")
        else:
            if infrastructure.mirror:
                infrastructure.mirror.download(job.workdir)
            job = _shrunk_after_oom_kill(job, infrastructure)

        while not job.finished.is_dir():
            job = _attempt(job, infrastructure)
        release_models()  # leaves the memory to the next step

        link_folder(job.finished / "weights", folder)
        return TrainingRecord.model_validate_json((job.finished / "record.json").read_bytes())


def discard(workdir: Path, infrastructure: Infrastructure = THIS_MACHINE) -> None:
    """Deletes a training's folder and its copy in the bucket, unless a run is using the folder."""
    workdir.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _lock(workdir).acquire(blocking=False):
            shutil.rmtree(workdir, ignore_errors=True)
            if infrastructure.mirror:
                infrastructure.mirror.discard(workdir)
    except Timeout:
        log.info(f"{workdir} is not deleted, because a run is using it.")


def idle_workdirs(root: Path) -> list[Path]:
    """The training folders under `root` that no run is using, sorted. Interrupted trainings leave such folders."""
    return sorted(path for path in root.iterdir() if path.is_dir() and _is_idle(path))


def _is_idle(workdir: Path) -> bool:
    """Whether no run holds the lock of this training folder."""
    with suppress(Timeout), _lock(workdir).acquire(blocking=False):
        return True
    return False


def _lock(workdir: Path) -> FileLock:
    """The file lock, not yet acquired, that a run holds while it uses this training folder."""
    return FileLock(workdir.with_suffix(".lock"))


def _attempt(job: Job, infrastructure: Infrastructure) -> Job:
    """Launches the job once. Returns the same job, or one with a smaller micro-batch if memory ran out."""
    release_models()  # an earlier trial's, or a failed attempt's: a new process could not have their memory
    mirroring = infrastructure.mirror.following(job.workdir) if infrastructure.mirror else nullcontext()
    with suppress(OutOfMemory), noting_attempt(job), mirroring:
        try:
            with on_sigterm(stop):  # until the first step, there is nothing to save
                launch(job, infrastructure.cluster)
        except Stopped as error:
            raise Stopped(f"{error} {_how_to_go_on(job)}") from None
        return job
    return _with_smaller_micro_batch(job)


def _how_to_go_on(job: Job) -> str:
    """A sentence that says where the next run takes up a stopped training, by what is on the disk."""
    if job.finished.is_dir():
        return "On this machine, the same command takes up its finished weights."

    latest = Checkpoints(job).latest()
    if job.settings.resume_from_checkpoint:
        advice = "The same command starts from train.resume_from_checkpoint again."
        return f"{advice} Leave that key out to go on from step {step_of(latest):,}." if latest else advice
    if latest:
        return f"The same command goes on from step {step_of(latest):,}."
    return "Nothing had been saved yet, so the same command starts from the beginning."


def _shrunk_after_oom_kill(job: Job, infrastructure: Infrastructure) -> Job:
    """The job with a smaller micro-batch than its last attempt had, if that attempt was killed for lack of memory.

    Otherwise the job is returned unchanged. The micro-batch never goes below 1.
    """
    attempt = killed_attempt(job)
    if not attempt:
        return job

    cluster = infrastructure.cluster
    if attempt.was_oom_killed_here or (cluster and cluster.was_oom_killed(attempt.host)):
        log.warning("The last attempt at this training was killed because it ran out of memory.")
        while job.settings.per_device_train_batch_size >= max(2, attempt.micro_batch):
            job = _with_smaller_micro_batch(job)
    return job


def _with_smaller_micro_batch(job: Job) -> Job:
    """The job with its micro-batch divided by its smallest prime factor, at the same effective batch.

    Raises `OutOfMemory` if the micro-batch is already 1.
    """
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
