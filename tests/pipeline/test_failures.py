import http.server
import json
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
import tiny

from gistline.launch.stack import connected
from gistline_core.home import home, zenml_folder


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.slow
def test_the_same_command_resumes_a_killed_run(summarize, command, tiny_model, orders, name, tmp_path, how):
    settings = {"train.max_steps": 120, "train.save_steps": 5, "train.checkpoint_dir": tmp_path}
    arguments = ("--pipeline", "summarize", "--data", orders, "--model", tiny_model(), "--name", name)
    for folder in (".zen", "steps"):  # the user's own, which must be neither used nor written to
        Path(folder).mkdir()
    Path("steps/__init__.py").write_text("raise SystemExit")
    with subprocess.Popen(command(*arguments, settings=tiny.QUICK | settings), stderr=subprocess.PIPE) as process:
        while not list(tmp_path.glob("*/checkpoint-*")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(how)
        assert b"Traceback" not in process.stderr.read()
    assert not list(Path(".zen").iterdir())

    resumed = summarize(settings=settings)
    assert f"Resuming from step {resumed.json['train']['resumed_from_step']}" in resumed.err
    assert resumed.json["version"] == 1
    assert not list(tmp_path.glob("*/*"))
    with connected() as client:
        runs = client.list_pipeline_runs(name=f"startswith:{name}", sort_by="asc:created").items
        assert [run.status.value for run in runs] == ["failed", "completed"]
        assert runs[0].steps["train_model"].status.value == "failed"
        assert not list(home("scratch").glob(f"{runs[0].id}*"))


def test_only_dead_runs_are_settled():
    with connected():
        from gistline.launch.killed_runs import fail_killed_runs, marked_alive

        with marked_alive("alive"):
            (home("running") / "dead.run").touch()
            fail_killed_runs()
            assert [marker.stem for marker in home("running").glob("*.run")] == ["alive"]


def test_a_failed_registration_is_retried_without_retraining(summarize, registry, name, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr("mlflow.MlflowClient.create_model_version", unreachable)
        assert "without retraining" in summarize(settings={"train.seed": 5}).err
    assert registry.versions(name) == []
    retried = summarize(settings={"train.seed": 5}).json
    assert retried["steps"]["train_model"] == "cached"
    assert retried["version"] == 1
    assert retried["promoted"] is True


@pytest.fixture
def receiver():
    notices = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if "broken" in self.path else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}/hidden-token", notices
        server.shutdown()


def test_a_failure_is_announced_and_registers_nothing(summarize, receiver, registry, name):
    address, notices = receiver
    with connected() as client:
        client.create_secret("gistline", {"notify_url": address})
        try:
            failed = summarize(settings={"train.learning_rate": 1e30})
        finally:
            client.delete_secret("gistline")
    assert failed.code == 1
    assert registry.versions(name) == []
    (notice,) = notices
    assert "failed in train_model" in notice["title"]
    assert "The loss became" in notice["message"]


def test_a_verdict_is_announced_a_failed_notice_does_no_harm_and_the_address_stays_secret(
    summarize, receiver, monkeypatch
):
    address, notices = receiver
    monkeypatch.setenv("GISTLINE_NOTIFY_URL", f"{address}-from-env {address}-from-env/broken")
    done = summarize("--verbose")
    assert [notice["message"] for notice in notices] == [done.json["reason"]] * 2
    assert "could not send the notice" in done.err
    assert "hidden-token" not in done.err + done.out
    assert not [path for path in zenml_folder().rglob("*") if path.is_file() and b"token-from-env" in path.read_bytes()]


def test_the_stacks_alerter_is_told(monkeypatch):
    with connected():
        from steps.runtime.alerts import announce

        class Alerter:
            def post(self, message, params):
                Path("posted").write_text(message)
                return True

        monkeypatch.setattr("zenml.stack.Stack.alerter", Alerter())
        announce("Title", "Body")
    assert Path("posted").read_text() == "Title\nBody"
