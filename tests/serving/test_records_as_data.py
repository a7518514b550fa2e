"""A server's record folder as the data."""

import json
from pathlib import Path

import pytest
import tiny

from gistline_core.inference.outputs import Output
from gistline_core.serving.fallback import FallbackAnswer
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.results import Result

TEXTS = [row["text"] for row in tiny.order_rows(100, seed=23)]


@pytest.fixture
def recorder(tmp_path):
    """A recorder of 20 answers that the model gave, the first of which is corrected."""
    recorder = Recorder(tmp_path / "records")
    ids = [recorder.answered("orders@1", Result(text, Output("the model's"), [])) for text in TEXTS[:20]]
    recorder.corrected(ids[0], "a person's")
    return recorder


def test_the_targets_are_the_fallbacks_and_peoples_and_never_the_models(recorder, cli):
    assert "data.corrections=" in cli("data", recorder.folder).refusal

    for text in TEXTS[20:] * 2:
        recorder.answered("orders@1", Result(text, Output(withheld=True), [], FallbackAnswer("the LLM's")))
    profile = cli("data", recorder.folder, "--json").json
    assert profile["origins"] == {"teacher": 80, "correction": 1}
    assert profile["rows"]["test"]


def test_each_text_is_predicted_for_once(recorder, champion, cli):
    recorder.answered("orders@1", Result(TEXTS[0], Output("the model's"), []))
    assert cli("predict", "orders", "--data", recorder.folder, "--output", "out.jsonl").code == 0
    assert [json.loads(line)["source"] for line in Path("out.jsonl").read_text().splitlines()] == TEXTS[:20]


def test_data_beside_the_records_is_read_as_before(recorder, cli):
    tiny.write_orders(recorder.folder)
    assert cli("data", recorder.folder, "--json").json["origins"] == {"data": 138}
