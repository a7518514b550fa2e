"""What each way to truer summaries is worth, from the model-labelled outputs that it gave on validation rows.

`truth_outputs.jsonl` has a line for each data set and system. A row is a number from 1, its summary, and whether that
is wrong. The sample's 25 validation rows are followed by those of `support_dialogues.jsonl`.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.harness import arguments, report
from benchmarks.own_outputs import rows_of
from gistline_core.config import ScoreSettings
from gistline_core.scoring.metrics import measure
from gistline_core.scoring.metrics.descriptive import COPIED, OMITTED, WORDS
from gistline_core.scoring.predictions import Prediction, Predictions

OUTPUTS = Path(__file__).with_name("truth_outputs.jsonl")
MORE_DIALOGUES = Path(__file__).with_name("support_dialogues.jsonl")
COLUMNS = {"% omitted": OMITTED, "% copied": COPIED, "Words": WORDS, "ROUGE-L": "rougeL"}


def validation_rows(folder: Path, data: str) -> list[Prediction]:
    """The rows on which the systems were compared."""
    rows = rows_of(folder, data, "validation")
    if data != "sample":
        return rows
    more = map(json.loads, MORE_DIALOGUES.read_text(encoding="utf-8").splitlines())
    return [*rows, *(Prediction(source=row["dialogue"], references=[row["summary"]], text="") for row in more)]


def measure_all(folder: Path) -> Iterator[dict[str, Any]]:
    """A table row for each data set and system."""
    for line in map(json.loads, OUTPUTS.read_text(encoding="utf-8").splitlines()):
        rows = validation_rows(folder, line["data"])
        outputs = [rows[number - 1].model_copy(update={"text": summary}) for number, summary, _ in line["rows"]]
        scores = measure(Predictions(rows=outputs), ScoreSettings(metrics=list(COLUMNS.values())))
        yield {
            "Data": line["data"],
            "System": line["system"],
            "% wrong": round(100 * mean(is_wrong for _, _, is_wrong in line["rows"])),
            **{heading: scores[metric].score for heading, metric in COLUMNS.items()},
        }


if __name__ == "__main__":
    report("truth", measure_all(arguments().data))
