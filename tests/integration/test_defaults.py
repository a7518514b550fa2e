"""The defaults for a named model, with real ones: the judge, validation and the choice of decoding are all on."""

import json
import os
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def test_a_run_of_t5_small_trains_judges_and_promotes(command, tmp_path):
    """On a part of the built-in sample, to save time. It downloads t5-small and the judge into the usual cache."""
    environment = {name: value for name, value in os.environ.items() if name not in ("HF_HUB_OFFLINE", "HF_HUB_CACHE")}
    environment["ZENML_CONFIG_PATH"] = str(tmp_path / "store")

    def run(*arguments, settings=None):
        return subprocess.run(command(*arguments, settings=settings), env=environment, capture_output=True, text=True)

    few_rows = {"data.max_train_rows": 48, "data.max_eval_rows": 12}
    done = run("--pipeline", "summarize", "--model", "small", "--json", settings=few_rows)
    if "has not been downloaded yet" in done.stderr:
        pytest.skip("the Hugging Face hub cannot be reached")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)

    assert result["promoted"]
    assert all(check["passed"] for check in result["checks"])
    assert result["metrics"]["rougeL"] > result["baselines"]["base"]["rougeL"] + 8
    assert result["train"]["best_step"] in (6, 12, 18)
    assert result["steps"]["choose_decoding"] == "completed"
    assert "num_beams=4" in Path(result["report"]).read_text()
    assert 50 < result["references"]["faithfulness"] < 100
    assert "errors that were planted in the references" in result["truth"]

    rows = [json.loads(line) for line in Path(result["predictions"]).read_text().splitlines()]
    assert all(0 <= row["faithfulness"] <= 100 for row in rows)
    assert run("predict", "summarize", rows[0]["source"]).stdout.strip() == rows[0]["prediction"]
