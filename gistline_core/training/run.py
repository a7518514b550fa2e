"""Runs a job to its end, trying again with smaller micro-batches if memory runs out."""

import gc
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gistline_core.errors import OutOfMemory
from gistline_core.files import link_folder
from gistline_core.messages import log
from gistline_core.training.job import Job, TrainingRecord
from gistline_core.training.launchers import launcher_for


def train(job: Job, folder: Path) -> TrainingRecord:
    """Puts the weights in `folder`. The checkpoints stay until `discard` is told that those are safe."""
    job.checkpoint_root.mkdir(parents=True, exist_ok=True)
    if job.workdir.is_dir() and not _is_idle(job.workdir):
        log.info("Another run is doing this very training. Waiting for it.")
    with _lock(job.workdir):
        job.workdir.mkdir(exist_ok=True)
        if job.finished.is_dir():
            log.info("This training was finished by an earlier run. Taking its weights.")
        while not job.finished.is_dir():
            job = _attempt(job)
        if job.device.kind == "cuda":
            gc.collect()  # leaves the GPU's memory to the next step
        link_folder(job.finished / "weights", folder)
        return TrainingRecord.model_validate_json((job.finished / "record.json").read_bytes())


def discard(workdir: Path) -> None:
    """Clears a training's checkpoints, unless a run is using them."""
    try:
        with _lock(workdir).acquire(blocking=False):
            shutil.rmtree(workdir, ignore_errors=True)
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


def _attempt(job: Job) -> Job:
    """Returns the job to try next if this one does not finish."""
    with suppress(OutOfMemory):
        launcher_for(job)(job)
        return job
    gc.collect()  # the failed trainer holds its tensors in reference cycles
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
