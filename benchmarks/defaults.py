"""What each training default is worth, on validation rows. `--only` takes such as `model.dropout=0`."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import DATA_SETS, arguments, report, splits_of
from gistline_core.config import load_config
from gistline_core.models.pins import NoRegistry, pin_model
from gistline_core.tasks import TASKS
from gistline_core.tasks.model_setup import set_up
from gistline_core.tasks.tokenization import tokenize
from gistline_core.training.job import Job
from gistline_core.training.run import train

VARIANTS = (
    "train.learning_rate=5e-4,train.learning_rate=1e-3,train.learning_rate=2e-3,"
    "model.dropout=0,train.label_smoothing_factor=0.1,train.warmup_steps=10"
)


def measure(data: Path, sets: list[str], variants: list[str], rows: int, epochs: int) -> Iterator[dict[str, Any]]:
    for variant, name in ((variant, name) for variant in variants for name in sets):
        with TemporaryDirectory() as temporary:
            folder, start = Path(temporary), time.monotonic()
            overrides = [f"train.num_train_epochs={epochs}", *variant.split()]
            parameters = TASKS["summarize"].prepare(load_config("summarize", overrides=overrides).parameters)
            splits = splits_of(name, data, folder / "rows", max_train_rows=rows, max_eval_rows=200)
            base = set_up(pin_model(parameters.model, NoRegistry()), NoRegistry(), parameters, None, {}, splits)
            weights = base.fetch(NoRegistry())
            job = Job(
                base_folder=weights,
                splits=splits.path,
                tokenized=tokenize(splits, weights, base.manifest_in(weights), folder)[0].path,
                inputs_fingerprint="",
                manifest=base.manifest_in(weights),
                settings=parameters.train,
                dropout=parameters.model.dropout,
                checkpoint_root=folder / "checkpoints",
            )
            record = train(job, folder / "weights")
        best = next(line for line in record.history if line["step"] == record.best_step and "eval_loss" in line)
        yield {
            "Data": name,
            "Settings": variant,
            "ROUGE-1/2/L": " / ".join(f"{best[f'eval_rouge{kind}']:.1f}" for kind in "12L"),
            "ROUGE-L by epoch": " ".join(f"{score:.1f}" for _, score in record.curve("eval_rougeL")),
            "Loss by epoch": " ".join(f"{loss:.3f}" for _, loss in record.curve("eval_loss")),
            "Minutes": (time.monotonic() - start) / 60,
        }


if __name__ == "__main__":
    args = arguments(only=VARIANTS, sets=",".join(DATA_SETS), rows=300, epochs=2)
    report("defaults", measure(args.data, args.sets.split(","), args.only.split(","), args.rows, args.epochs))
