"""A new format, metric or family is one file."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ADDED = {
    "data/readers/formats/arrows.py": """
from gistline_core.data.readers.record import Record

def read(file):
    for number, line in enumerate(file.lines(), 1):
        yield Record(number, dict(zip(("prediction", "reference"), line.strip().split(" -> "))))

FORMATS = [(read, ".arrows")]
""",
    "scoring/metrics/exact.py": """
from gistline_core.scoring.metrics.metric import Metric

class Exact(Metric):
    def measure(self, predictions, settings):
        return self.mean_of([100 * (row.text in row.references) for row in predictions.rows], "exact")

METRICS = [Exact("exact", "Exact")]
""",
    "inference/families/short.py": """
from .encoder_decoder import EncoderDecoder

class Short(EncoderDecoder):
    model_types = ("mvp",)

    def length_settings(self, manifest):
        return {"encoder": {"the new family's length": 10**6}}

FAMILIES = [Short]
""",
}


def test_each_is_found_where_it_lies(tmp_path, tiny_model):
    for name in ("gistline", "gistline_core", "configs"):
        shutil.copytree(Path(__file__).parents[1] / name, tmp_path / name)
    for name, code in ADDED.items():
        (tmp_path / "gistline_core" / name).write_text(code)
    (tmp_path / "rows.arrows").write_text("a -> a\nb -> c\n")

    def run(*arguments):
        command = [sys.executable, "-c", "from gistline.cli import main; main()", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    files = ["--predictions", "rows.arrows", "--references", "rows.arrows"]
    assert json.loads(run("score", *files, "--set", "score.metrics=[exact]", "--json").stdout)["exact"] == 50
    config = shutil.copytree(tiny_model("bart"), tmp_path / "mvp") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "mvp"}))
    assert "the new family's length" in run("predict", config.parent, "text").stderr
