"""How often `monitor` finds drift in 100 rows, for a model of MTS-Dialog. `--store` names one that has it as `mts`."""

import json
import os
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gistline
from benchmarks.harness import DATA_SETS, arguments, report, splits_of
from gistline_core.data.readers.paths import SAMPLES
from gistline_core.models.loading import load_predictor
from gistline_core.models.trained_rows import seen_in_training
from gistline_core.monitoring.traffic import Case, find_drift

ROWS = 100


def measure(data: Path, folder: Path, trials: int) -> Iterator[dict[str, Any]]:
    """A table row for each kind of traffic, with the number of trials in which drift was found."""
    predictor = load_predictor(gistline.load("mts").folder)
    rng = random.Random(0)

    def answered(sources: list[str]) -> list[Case]:
        """A case for each source, with the model's answer."""
        outputs = predictor.run(sources)
        return [Case(source, out.text, out.reached_limit) for source, out in zip(sources, outputs, strict=True)]

    def column(path: Path, name: str) -> list[str]:
        """The distinct values of one column of a JSON Lines file, sorted."""
        return sorted({json.loads(line)[name] for line in path.read_bytes().splitlines()})

    rows = splits_of("MTS-Dialog", data, folder / "mts")["train"]
    pairs = list(zip((row["source"] for row in rows), seen_in_training(rows, predictor.family.folder), strict=True))
    trained = [Case(source) for source, seen in pairs if seen]
    unseen = answered(rng.sample(sorted({source for source, seen in pairs if not seen}), 5 * ROWS))
    others = {
        "Paper abstracts": [row["source"] for row in splits_of("SciTLDR", data, folder / "papers")["test"]],
        "News": column(data / "faithfulness" / "news-validation.jsonl", "source"),
        "Support dialogues": column(SAMPLES / "summarize" / "train.jsonl", "dialogue"),
    }

    # For each kind of traffic: the foreign cases to draw from, and how many of its rows are foreign.
    kinds = {"Fresh rows of the same data": ([], 0)}
    kinds |= {name: (answered(rng.sample(sources, 150)), ROWS) for name, sources in others.items()}
    kinds["A fifth support dialogues"] = kinds["Support dialogues"][0], ROWS // 5
    for name, (foreign, foreign_rows) in kinds.items():
        rounds = trials // 10 if foreign_rows else trials
        found = 0
        for _ in range(rounds):  # the test rows are drawn afresh too, so that one lucky set does not decide
            own = [replace(case) for case in rng.sample(unseen, 3 * ROWS - foreign_rows)]
            traffic = own[2 * ROWS :] + rng.sample(foreign, foreign_rows)
            found += find_drift(predictor, trained, own[: 2 * ROWS], traffic).detected
        yield {"Traffic": name, "Drift found": f"{found} of {rounds}"}


if __name__ == "__main__":
    args = arguments(trials=200, store="")
    with TemporaryDirectory() as temporary:
        os.environ["ZENML_CONFIG_PATH"] = args.store or f"{temporary}/store"
        if not args.store:
            given = DATA_SETS["MTS-Dialog"] | {"path": args.data / "mts-dialog", "max_train_rows": 400}
            gistline.run(
                "summarize", model="small", name="mts", settings={f"data.{key}": value for key, value in given.items()}
            )
        report("drift", measure(args.data, Path(temporary), args.trials))
