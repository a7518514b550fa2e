import json
from contextlib import ExitStack
from pathlib import Path

import pytest
import servers

from gistline_core.models.loading import load_predictor
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.service import Served, Service


@pytest.fixture
def served(champion):
    return Served("orders@1", load_predictor(Path(champion.model_dir)))


@pytest.fixture
def start(served):
    with ExitStack() as stack:

        def server(record=None, token="", model=served):
            service = Service(model, record and Recorder(record, keep_days=30))
            return stack.enter_context(servers.in_a_thread(service, token))

        yield server


@pytest.fixture
def answers(champion):
    """What was scored, by source."""
    rows = map(json.loads, Path(champion.predictions).read_text().splitlines())
    return {row["source"]: row["prediction"] for row in rows}
