"""Scores the model in training on the validation rows, through the same path that will serve it."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from gistline_core.config import ScoreSettings
from gistline_core.data.rows import Rows, Splits, row_writer
from gistline_core.inference.freed_memory import release_memory
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.vocabulary import IGNORED
from gistline_core.messages import progress_bar
from gistline_core.models.loading import load_predictor
from gistline_core.scoring.choice import to_stored
from gistline_core.scoring.metrics import measure
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED
from gistline_core.scoring.predictions import Predictions
from gistline_core.tasks import TASKS
from gistline_core.training.batches import Examples, collate_examples
from gistline_core.training.checkpoints.kept import Validation
from gistline_core.training.job import Job
from gistline_core.training.objective import Objective
from gistline_core.training.weights import save_model


def validate(job: Job, objective: Objective, savable: Any, examples: Examples, step: int) -> Validation | None:
    """The validation of the weights of `step`, whose loss is that per label token. None in all but the first process.

    All processes must call this function, since each takes a share of the rows.
    """
    rank = PartialState().process_index if job.world_size > 1 else 0
    own_loss, own_tokens = _summed_loss(job, objective, examples, rank)
    own_predictions = _predict(job, objective, savable, rank)
    release_memory()  # the engine's, which the next steps could not reuse
    losses, tokens, shares = zip(*gather_object([(own_loss, own_tokens, own_predictions)]), strict=True)
    if rank != 0:
        return None

    predictions = shares[0].model_copy(update={"rows": [row for share in shares for row in share.rows]})
    # Validation has score settings of its own, so that changing the `score` section never causes a new training.
    task = TASKS[job.manifest.task]
    settings = ScoreSettings(metrics=list(task.validation_metrics), stem=True, references="best")
    if job.settings.metric_for_best_model and job.settings.best_metric != "loss":
        settings = settings.including(job.settings.metric_for_best_model)
    if task.stays_within_source:
        settings = settings.including(UNSUPPORTED)  # the rules only, since a judge would take the training's memory
    measured = measure(predictions, settings)

    scores = {name: statistics.score for name, statistics in measured.items()}
    validation = Validation(step=step, scores={"loss": sum(losses) / max(1, sum(tokens))} | scores)
    if job.settings.best_metric != "loss" and not job.settings.keep_top_score:
        validation.statistics = to_stored(measured, job.settings.best_metric)
    return validation


def _summed_loss(job: Job, objective: Objective, examples: Examples, rank: int) -> tuple[float, int]:
    """The summed loss of this process's share of the examples, and the number of their label tokens."""
    device = next(objective.parameters()).device
    size = job.settings.per_device_train_batch_size
    rows = examples.lengths.argsort().tolist()[rank :: job.world_size]

    loss, tokens = 0.0, 0
    objective.eval()
    with torch.no_grad(), progress_bar("Validation loss", len(rows)) as bar:
        for start in range(0, len(rows), size):
            batch = collate_examples(objective.family, [examples[0, row] for row in rows[start : start + size]])
            tokens += int((batch["labels"] != IGNORED).sum())
            loss += objective(**{name: tensor.to(device) for name, tensor in batch.items()}).item()
            bar.update(len(batch["labels"]))
    return loss, tokens


def _predict(job: Job, objective: Objective, savable: Any, rank: int) -> Predictions:
    """The predictions for this process's share of the validation rows.

    They are decoded greedily, from each source's beginning, so that most `generate` keys never cause a new training.
    """
    decoding = Decoding(
        max_new_tokens=job.validation.max_new_tokens or job.manifest.max_target_length,
        stop_loops=job.validation.stop_loops,
        long_inputs="truncate",
    )
    task = TASKS[job.manifest.task]
    manifest = job.manifest.model_copy(update={"decoding": decoding})

    with TemporaryDirectory(dir=job.workdir) as temporary:
        folder = Path(temporary)
        rows = Splits(job.splits).with_columns("validation")
        share = Rows(folder / "rows.arrow")
        with row_writer(share, rows.table().schema) as write:
            for row in islice(rows, rank, None, job.world_size):
                write(row)

        if job.device.kind != "cuda" and objective.family.converts and job.world_size == 1:
            save_model(savable, job, folder / "model", keep_training=True)
            release_memory()  # that of the steps, and of the merged copy
            predictor = load_predictor(folder / "model", manifest, job.device, keep_engine=False)
        else:
            # A second copy of the model might not fit beside the optimizer, and only the first process can save one.
            predictor = load_predictor(job.base_folder, manifest, job.device, model=objective.model.eval())
        return task.predict(predictor, share, job.settings.seed, "Validating")
