"""Registered versions with chosen test predictions, and review servers for them on loopback."""

import secrets
import threading
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import servers
import tiny
import uvicorn

from gistline_core.models.folder import fingerprint, package, read_manifest
from gistline_core.registry.registration import register
from gistline_core.registry.version import Lineage
from gistline_core.scoring.evaluation import PREDICTIONS_FILE
from gistline_core.serving.review.app import build_app
from gistline_core.serving.review.review import Review
from gistline_core.serving.server import listen


def calls(count, summary="The caller wants {number} lamps.", start=0):
    """Test predictions. The judge has read two rows in three, and doubts the even ones of those."""
    return [
        {
            "source": f"Good morning, this is call {number}. I want {number} lamps. Goodbye for now.",
            "targets": ["A reference."],
            "prediction": summary.format(number=number),
            "faithfulness": None if number % 3 == 0 else [12.5, 87.5][number % 2],
        }
        for number in range(start, start + count)
    ]


def add_version(registry, name, model, predictions, decoding=None, **manifest_changes):
    """Registers the model in a folder, with changes to its manifest, and stores these test predictions for it."""
    manifest = read_manifest(Path(model)).with_decoding(**decoding or {}).model_copy(update=manifest_changes)
    with TemporaryDirectory() as scratch:
        folder = package(Path(model), manifest.decoding, Path(scratch, "model")).path
        manifest.write(folder)
        lineage = Lineage(fingerprint=fingerprint(folder), zenml_run_id="none", **manifest.model_dump())
        version = register(registry, name, folder, lineage, {"faithfulness": 50}, name)
    store_predictions(registry, version, predictions)
    return version


def store_predictions(registry, version, predictions):
    with TemporaryDirectory() as scratch:
        file = tiny.write_rows(Path(scratch, PREDICTIONS_FILE), predictions)
        registry.client.log_artifact(version.mlflow_run_id, str(file))


@contextmanager
def serving(question, token="", **options):
    listener, url = listen("127.0.0.1", 0)
    server = uvicorn.Server(uvicorn.Config(build_app(Review(question, **options), token), log_config=None))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield servers.Client(url)
    finally:
        server.should_exit = True
        thread.join()


class Reviewer:
    """What a browser does: it has an id, and the state that it was last sent."""

    def __init__(self, server, id=None):
        self.server, self.id, self.responses = server, id or secrets.token_hex(16), []
        self.send("/next")

    def send(self, route, **fields):
        response = self.server.post(route, {"reviewer": self.id, **fields})
        assert response.status_code == 200, response.text
        self.responses.append(response.text)
        self.state = response.json()

    def vote(self, answer, **fields):
        self.send("/vote", row=self.state["row"]["id"], answer=answer, **fields)

    def undo(self):
        self.send("/undo", row=self.state["last"]["row"])

    @property
    def source(self):
        return "".join(stretch["text"] for stretch in self.state["row"]["source"])

    @property
    def number(self):
        return int(self.source.partition("call ")[2].partition(".")[0])

    @property
    def summaries(self):
        return ["".join(sentence["text"] for sentence in summary) for summary in self.state["row"]["summaries"]]
