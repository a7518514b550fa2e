"""What the commands say of a version that was trained on from another, and of how it compares."""

import re
from pathlib import Path

import pytest
import tiny

from gistline_core.registry.ancestry import earlier_bases

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("lean_runs")]


def test_a_version_from_a_starting_model_is_compared_by_its_own_metric(champion, summarize, cli, registry, name):
    settings = {"gate.metric": "chrf", "model.dropout": 0.05, "train.max_steps": 1}
    result = summarize("--no-promote", model="orders@1", settings=settings).json
    assert result["starting_model"] == "orders@1"
    manifest, original = registry.get(f"{name}@1").manifest, registry.get("orders@1").base_model
    assert earlier_bases(registry, manifest) == [original]
    from_its_folder = manifest.model_copy(update={"base_model": result["model_dir"]})
    assert earlier_bases(registry, from_its_folder) == ["orders@1", original]
    assert "the starting model" in result["reason"]
    assert "Untuned" not in Path(result["report"]).read_text()
    assert not any(key.startswith("gistline.try") for key in registry.entry(name).tags)

    compared = cli("models", "compare", "orders", f"{name}@1", "--set", "score.judge=off").out
    assert re.search(r"chrF [\d.]+ against", " ".join(compared.split()))
    assert "None" not in compared
    assert "What to do: Prefer" in compared

    assert "not updated" not in cli("models", "promote", f"{name}@1").err
    report = Path(cli("models", "show", name, "--json").json["report"]).read_text()
    assert "Promoted by hand" in report
    assert "Not promoted" not in report


def test_the_drift_report_names_the_rows_of_a_table(champion, cli, tmp_path):
    rows = [row | {"ticket_id": f"T-{number}"} for number, row in enumerate(tiny.order_rows(12, seed=7))]
    table = tiny.write_rows(tmp_path / "new.jsonl", [*rows, {"text": "zzz qqq xxx", "ticket_id": "T-odd"}])
    monitor = ("--pipeline", "monitor", "--model", "orders", "--data", table, "--json")
    assert "Id: T-odd · new.jsonl, line 13" in Path(cli(*monitor).json["report"]).read_text()

    private = Path(cli(*monitor, settings={"report.text": False}).json["report"]).read_text()
    assert "new.jsonl, line 13" in private
    assert not re.search("T-odd|zzz", private)
