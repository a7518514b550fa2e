"""What a teacher's labels add for t5-small, with only 100 of MTS-Dialog's references, against all of them.

`teacher_labels.jsonl` has a hosted LLM's summary of each other training row, by the row's key. They are model-written.
`--only` takes a comma-separated list of the systems `few`, `taught` and `all`.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.defaults import job_for
from benchmarks.harness import RESULTS, arguments, gain_with_interval, report, rouge_l, splits_of
from gistline_core.config import load_config
from gistline_core.data.rows import Splits, row_writer
from gistline_core.models.loading import load_predictor
from gistline_core.scoring.bootstrap import paired_test
from gistline_core.tasks import TASKS
from gistline_core.training.run import train

LABELS = Path(__file__).with_name("teacher_labels.jsonl")
REFERENCES = 100
EPOCHS = {"few": 6, "taught": 2, "all": 2}
# Nothing is chosen on the validation rows, since they would be further references.
RECIPE = ["model.name=small", "train.eval_strategy=no", "generate.num_beams=4", "generate.prefer_supported=true"]


def splits_for(system: str, data: Path, scratch: Path) -> Splits:
    """The rows of one system. All have the same test rows."""
    few = splits_of("MTS-Dialog", data, scratch / "few", max_train_rows=REFERENCES)
    if system == "few":
        return few

    splits = splits_of("MTS-Dialog", data, scratch / "all")
    if system == "taught":
        labels = {line["key"]: line["summary"] for line in map(json.loads, LABELS.read_bytes().splitlines())}
        with_reference = set(few["train"].keys().tolist())
        rows = list(splits["train"])
        with row_writer(splits["train"]) as write:
            for row in rows:
                write(row if row["key"] in with_reference else row | {"targets": [labels[f"{row['key']:x}"]]})
    return splits


def summaries_of(system: str, splits: Splits, scratch: Path) -> list[str]:
    """The test rows' summaries by a t5-small that is trained on these splits."""
    overrides = [*RECIPE, f"train.num_train_epochs={EPOCHS[system]}"]
    parameters = TASKS["summarize"].prepare(load_config("summarize", overrides=overrides).parameters)
    job = job_for(parameters, splits, scratch)
    train(job, scratch / "weights")
    predictor = load_predictor(scratch / "weights", job.manifest, keep_engine=False)
    return [output.text for output in predictor.run([row["source"] for row in splits["test"]])]


def measure_all() -> Iterator[dict[str, Any]]:
    """A table row for each system, with its gain over the first. The summaries are saved, to be read."""
    args = arguments(only=",".join(EPOCHS))
    RESULTS.mkdir(parents=True, exist_ok=True)
    first = None
    for system in args.only.split(","):
        with TemporaryDirectory() as scratch:
            splits = splits_for(system, args.data, Path(scratch))
            summaries = summaries_of(system, splits, Path(scratch))
            scores = rouge_l(summaries, [row["targets"] for row in splits["test"]])
        (RESULTS / f"teacher-{system}.json").write_text(json.dumps(summaries, indent=2))
        first = first or scores
        test = paired_test(scores, first)
        gain = gain_with_interval(test)
        yield {"System": system, "ROUGE-L": scores.score, "Gain": gain}


if __name__ == "__main__":
    report("teacher", measure_all())
