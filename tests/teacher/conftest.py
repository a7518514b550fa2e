import json
from pathlib import Path

import chat_stand_in
import pytest
import tiny

from gistline_core.inference.manifest import DEFAULT_JUDGE

KEY = "key-for-the-test"


@pytest.fixture
def llm(monkeypatch):
    """The stand-in for a hosted LLM. Waits between attempts are short."""
    monkeypatch.setenv("GISTLINE_TEACHER_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("gistline_core.inference.chat.job.FIRST_WAIT", 0.001)
    with chat_stand_in.running() as server:
        yield server


@pytest.fixture
def texts():
    """Twelve texts, which are also in `texts.jsonl`."""
    texts = [row["text"] for row in tiny.order_rows(12, seed=31)]
    tiny.write_rows(Path("texts.jsonl"), [{"id": number, "text": text} for number, text in enumerate(texts)])
    return texts


@pytest.fixture
def label(cli, llm, name):
    """Labels a file into `out.jsonl`. The model has this test's name, so its answers are cached for this test alone."""

    def run(*more, path="texts.jsonl", teacher=None, output="out.jsonl", settings=None):
        arguments = ("label", path, "--teacher", teacher or llm.url, "--output", output, "--json", *more)
        return cli(*arguments, settings={"teacher.model": name, "score.judge": "off"} | (settings or {}))

    return run


@pytest.fixture
def written():
    return lambda: [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


@pytest.fixture
def only_rules(monkeypatch):
    """The settings under which the rules check a teacher's answers, with no judge to load."""
    monkeypatch.setattr("gistline_core.batch.teacher.pins.can_read_most", lambda *_: False)
    return {"score.judge": DEFAULT_JUDGE}
