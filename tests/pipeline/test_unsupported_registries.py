"""Registries that cannot hold a version are refused before training."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gistline_core.errors import InputError
from gistline_core.registry.client import Registry
from gistline_core.registry.requirements import check_can_register

NO_ROUTE = b"<!doctype html><title>404 Not Found</title>"
NO_MODEL = b'{"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "Logged model not found."}'


class EmptyMlflow(BaseHTTPRequestHandler):
    """Answers like a server without any model. For a logged model, it gives its server's `missing` page."""

    def do_GET(self):
        is_search = "/registered-models/search" in self.path
        self.send_response(200 if is_search else 404)
        self.end_headers()
        self.wfile.write(b"{}" if is_search else self.server.missing)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), EmptyMlflow) as server:
        server.missing = NO_ROUTE
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DATABRICKS_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DATABRICKS_TOKEN", "unused")
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "arguments", [[], ["--dry-run"], pytest.param(["--set=search.trials=2"], marks=pytest.mark.slow)]
)
def test_mlflow_2_is_refused_before_training(server, summarize, arguments):
    refusal = summarize(*arguments).refusal
    assert "MLflow 2" in refusal
    assert "Training" not in refusal


def test_mlflow_3_is_accepted(server):
    with pytest.raises(InputError, match="MLflow 2"):
        check_can_register(Registry.for_tracker())
    server.missing = NO_MODEL
    check_can_register(Registry.for_tracker())


@pytest.mark.parametrize(
    ("variable", "uri"), [("MLFLOW_TRACKING_URI", "databricks"), ("MLFLOW_REGISTRY_URI", "databricks-uc")]
)
def test_databricks_is_refused(server, summarize, monkeypatch, variable, uri):
    monkeypatch.setenv(variable, uri)
    assert "Databricks" in summarize("--dry-run").refusal


@pytest.mark.parametrize("uri", ["postgresql://me:se/cret@db/mlflow", "postgresql://db/mlflow?user=me&password=secret"])
def test_messages_show_no_password_of_a_registry(uri):
    assert Registry(uri).address == "postgresql://db/mlflow"
