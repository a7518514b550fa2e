"""Scores the model in training on the validation rows, through the same path that will serve it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from gistline_core.config import ScoreSettings
from gistline_core.data.rows import Splits
from gistline_core.inference.families.family import IGNORED
from gistline_core.inference.loading import load_predictor
from gistline_core.messages import progress_bar
from gistline_core.scoring.metrics import measure
from gistline_core.tasks import TASKS
from gistline_core.training.batches import Examples, collate
from gistline_core.training.job import Job
from gistline_core.training.model import save_model
from gistline_core.training.objective import Objective


def validation_loss(job: Job, objective: Objective, examples: Examples) -> float:
    device, size = next(objective.parameters()).device, job.settings.per_device_train_batch_size
    rows, loss, tokens = examples.lengths.argsort().tolist(), 0.0, 0
    objective.eval()
    with torch.no_grad(), progress_bar("Validation loss", len(rows)) as bar:
        for start in range(0, len(rows), size):
            batch = collate(objective.family, [examples[0, row] for row in rows[start : start + size]])
            tokens += int((batch["labels"] != IGNORED).sum())
            loss += objective(**{name: tensor.to(device) for name, tensor in batch.items()}).item()
            bar.update(len(batch["labels"]))
    return loss / max(1, tokens)


def validation_scores(job: Job, objective: Objective, savable: Any) -> dict[str, float]:
    """Greedy, and with metrics of its own, so that changing `generate` or `score` never retrains."""
    decoding = {"max_new_tokens": job.manifest.max_target_length} | job.validation_decoding
    task, manifest = TASKS[job.manifest.task], job.manifest.with_decoding(**decoding)
    settings = ScoreSettings(metrics=[*task.validation_metrics, *{job.settings.metric_for_best_model} - {"loss"}])
    with TemporaryDirectory(dir=job.workdir) as folder:
        if job.device.kind != "cuda" and objective.family.converts:
            save_model(savable, job, Path(folder), keep_training=True)
            predictor = load_predictor(Path(folder), manifest, job.device, keep_engine=False)
        else:  # a second copy might not fit beside the optimizer
            predictor = load_predictor(job.base_folder, manifest, job.device, model=objective.model.eval())
        predictions = task.predict(
            predictor, Splits(job.splits).with_columns("validation"), settings.seed, "Validating"
        )
    return {name: statistics.score for name, statistics in measure(predictions, settings).items()}
