"""The model-labelled outputs of gistline's own models, joined to the sources and references that they are of."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import ROOT
from gistline_core.config import DataSettings
from gistline_core.scoring.audit import summaries_in
from gistline_core.scoring.predictions import Prediction
from gistline_core.tasks import TASKS

LABELS = Path(__file__).with_name("own_outputs.jsonl")
REFERENCE = "reference"
_SAMPLE = ROOT / "gistline_core" / "data" / "samples" / "summarize"
_FILES = {
    ("sample", "validation"): _SAMPLE / "validation.jsonl",
    ("sample", "test"): _SAMPLE / "test.jsonl",
    ("MTS-Dialog", "validation"): Path("mts-dialog/MTS-Dialog-ValidationSet.csv"),
    ("MTS-Dialog", "test"): Path("mts-dialog/MTS-Dialog-TestSet-1-MEDIQA-Chat-2023.csv"),
    ("SciTLDR", "validation"): Path("scitldr/dev.jsonl"),
    ("SciTLDR", "test"): Path("scitldr/test.jsonl"),
}


class Labelled(NamedTuple):
    """A summary of a source, and whether it is true to it."""

    source: str
    summary: str
    faithful: bool
    data: str = ""
    system: str = ""


def own_outputs(folder: Path, split: str) -> list[Labelled]:
    """The labelled summaries of the `validation` rows, which are for choosing, or of the `test` rows.

    A line of the labels' file gives its row's number, from 1. It has no summary where that is the first reference.
    """
    labelled = []
    for line in map(json.loads, LABELS.read_text(encoding="utf-8").splitlines()):
        if line["split"] == split:
            row = rows_of(folder, line["data"], split)[line["row"] - 1]
            summary = line.get("summary", row.references[0])
            labelled.append(Labelled(row.source, summary, line["faithful"], line["data"], line["system"]))
    return labelled


@cache
def rows_of(folder: Path, data: str, split: str) -> list[Prediction]:
    """The rows of one split of a data set, in the order of its file."""
    columns = {"source": "dialogue", "target": "section_text"} if data == "MTS-Dialog" else {}
    settings = DataSettings.model_validate({"path": str(folder / _FILES[data, split])} | columns)
    return summaries_in(settings, TASKS["summarize"].columns).rows
