"""What each setting is worth on validation rows, against a plain recipe.

`--only` takes a comma-separated list of variants, such as `model.dropout=0`.
"""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from benchmarks.harness import DATA_SETS, arguments, gain_with_interval, report, splits_of
from gistline_core.config import Parameters, load_config
from gistline_core.data.rows import Splits
from gistline_core.files import hash_folder
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import NoRegistry, pin_model
from gistline_core.scoring.bootstrap import paired_test
from gistline_core.search.selection import Selection
from gistline_core.tasks import TASKS
from gistline_core.tasks.model_setup import set_up
from gistline_core.tasks.tokenization import tokenize
from gistline_core.training.job import Job
from gistline_core.training.run import train
from gistline_core.training.trainer import WEIGHTS_FILE

PLAIN = "train.num_train_epochs=2 train.learning_rate=5e-4 train.eval_strategy=no"
AVERAGED = "train.save_steps=10 train.save_total_limit=3"
VARIANTS = [
    AVERAGED,
    "train.learning_rate=1e-3",
    "model.dropout=0",
    "train.label_smoothing_factor=0.1",
    "train.warmup_steps=10",
    "train.learning_rate=2.5e-4",
    "train.num_train_epochs=6",
    "train.precision=fp32",
    "generate.no_repeat_ngram_size=3",
    "generate.repetition_penalty=1.2",
    "generate.mbr_samples=12",
    "generate.num_beams=4",
    "generate.num_beams=4 generate.prefer_supported=true",
]
SCORING = Selection(primary="rougeL", metrics=["rouge1", "rouge2", "rougeL", "unsupported"])


def job_for(parameters: Parameters, splits: Splits, scratch: Path) -> Job:
    """The training job for these parameters, with its rows tokenized under `scratch`."""
    base = set_up(pin_model(parameters.model, NoRegistry()), NoRegistry(), parameters, None, splits)
    weights = base.fetch(NoRegistry())
    tokenized, _ = tokenize(splits, weights, base.manifest_in(weights), Path(mkdtemp(dir=scratch)))
    return Job(
        base_folder=weights,
        splits=splits.path,
        tokenized=tokenized.path,
        inputs_fingerprint=hash_folder(tokenized.path),
        manifest=base.manifest_in(weights),
        settings=parameters.train,
        dropout=parameters.model.dropout,
        checkpoint_root=scratch,
    )


def average_with_checkpoints(job: Job, folder: Path) -> None:
    """Replaces the weights in `folder` by the mean of them and those of the job's checkpoints."""
    file = folder / "model.safetensors"
    last = load_file(file)
    earlier = [load_file(path) for path in job.workdir.glob(f"checkpoint-*/{WEIGHTS_FILE}")]
    assert earlier
    file.unlink()  # it is a link to the training's own
    save_file({name: torch.stack([weights[name] for weights in [last, *earlier]]).mean(0) for name in last}, file)


def measure(splits: Splits, common: list[str], variants: list[str], scratch: Path) -> Iterator[dict[str, Any]]:
    """A table row for the plain recipe and for each variant. Variants that differ only in decoding share a training."""
    plain = None
    for variant in ["", *variants]:
        settings = [*common, *(variant or AVERAGED).split()]  # the plain run keeps the checkpoints to average
        parameters = TASKS["summarize"].prepare(load_config("summarize", overrides=settings).parameters)
        job = job_for(parameters, splits, scratch)
        folder = scratch / "weights"
        record = train(job, folder)
        if variant == AVERAGED:
            average_with_checkpoints(job, folder)

        predictor = load_predictor(folder, job.manifest, keep_engine=False)
        start = time.monotonic()
        scores = SCORING.measure(predictor, splits.with_columns("validation"))
        plain = plain or scores
        test = paired_test(scores["rougeL"], plain["rougeL"])
        yield {
            "Settings": "averaged weights" if variant == AVERAGED else variant or "plain",
            "ROUGE-1/2/L": " / ".join(f"{scores[f'rouge{kind}'].score:.1f}" for kind in "12L"),
            "Gain in ROUGE-L": gain_with_interval(test),
            "% unsupported": scores["unsupported"].score,
            "Examples/s": record.examples_per_second,
            "Seconds to write": time.monotonic() - start,
        }
        shutil.rmtree(folder)


def measure_all() -> Iterator[dict[str, Any]]:
    """The table rows for every data set that the command line names."""
    args = arguments(only=",".join(VARIANTS), sets=",".join(DATA_SETS), rows=300, model="small")
    common = [*PLAIN.split(), f"model.name={args.model}", "generate.long_inputs=truncate"]
    for name in args.sets.split(","):
        with TemporaryDirectory() as scratch:
            splits = splits_of(name, args.data, Path(scratch, "rows"), max_train_rows=args.rows, max_eval_rows=200)
            yield from ({"Data": name} | row for row in measure(splits, common, args.only.split(","), Path(scratch)))


if __name__ == "__main__":
    report("defaults", measure_all())
