"""A model that reranks by the judge gives the summaries that were scored, wherever it runs."""

import json
from pathlib import Path

import mlflow
import pytest

import gistline
from gistline_core.models.folder import read_manifest


@pytest.mark.slow
def test_what_was_scored_is_what_answers(summarize, cli, registry, tiny_model, orders, name):
    judge = str(tiny_model("judge"))
    settings = {"generate.rerank_judge": judge, "score.judge": judge, "train.eval_strategy": "epoch"}
    result = summarize("--config", "rerank", settings=settings).json
    assert result["truth"].startswith("The judge chose these summaries")
    assert result["wrong"] is None

    decoding = read_manifest(Path(result["model_dir"])).decoding
    assert decoding.rerank == 8
    assert decoding.judge_name == judge
    assert decoding.judge_revision

    rows = [json.loads(line) for line in Path(result["predictions"]).read_text().splitlines()]
    sources, scored = [row["source"] for row in rows], [row["prediction"] for row in rows]
    assert cli("models", "export", f"{name}@1", "exported").code == 0
    assert gistline.load("exported").predict(sources) == scored

    assert cli("predict", f"{name}@1", "--data", orders, "--output", "out.jsonl").code == 0
    written = {row["text"]: row["prediction"] for row in map(json.loads, Path("out.jsonl").read_text().splitlines())}
    assert [written[source] for source in sources] == scored

    bundle = mlflow.pyfunc.load_model(str(registry.place(registry.get(f"{name}@1")).parents[1]))
    assert bundle.unwrap_python_model().predictor.method["reranked_by"] == judge
    assert bundle.predict(sources) == scored
