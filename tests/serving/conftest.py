"""Fixtures for the serving tests: the shared champion, and servers on loopback."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
import servers

from gistline_core.inference.manifest import Guard
from gistline_core.models.loading import load_predictor
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.service import Served, Service


class Halves(NamedTuple):
    doubtful: list[str]
    trusted: list[str]


@pytest.fixture
def served(champion):
    """The shared champion, loaded for serving as `orders@1`."""
    return Served("orders@1", load_predictor(Path(champion.model_dir)))


@pytest.fixture
def start(served):
    """A function that starts a server and returns its client. The servers stop when the test ends."""
    with ExitStack() as stack:

        def start_server(record=None, token="", model=served, fallback=None):
            recorder = Recorder(record, keep_days=30) if record else None
            service = Service(model, recorder, fallback)
            return stack.enter_context(servers.in_a_thread(service, token))

        yield start_server


@pytest.fixture
def guarded(served, answers):
    """Gives the served model a guard that withholds about half of the test sources, and returns both halves."""
    confidences = dict(zip(answers, (one.confidence for one in served.predictor.run(list(answers))), strict=True))
    ranked = sorted(confidences, key=confidences.get)
    middle = max(range(10, 20), key=lambda rank: confidences[ranked[rank]] - confidences[ranked[rank - 1]])
    threshold = (confidences[ranked[middle]] + confidences[ranked[middle - 1]]) / 2
    served.predictor.manifest = served.predictor.manifest.with_guard(Guard(threshold=threshold))
    return Halves(doubtful=ranked[:middle], trusted=ranked[middle:])


@pytest.fixture
def answers(champion):
    """The champion's scored prediction for each test source."""
    rows = map(json.loads, Path(champion.predictions).read_text().splitlines())
    return {row["source"]: row["prediction"] for row in rows}
