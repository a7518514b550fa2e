import http.server
import json
import signal
import subprocess
import threading
import time
import traceback
from pathlib import Path

import pytest
import tiny
from private_files import files_with

from gistline.launch.stack import connected
from gistline_core.errors import InputError, Withheld, withholding_messages
from gistline_core.home import home, zenml_folder
from gistline_core.promotion.verdict import Rival, SliceHolds, Verdict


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
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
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


MASKING = """
def mask(text):
    if "Ostrowska" in text:
        raise ValueError(text)
    return text
"""


@pytest.mark.parametrize(
    ("row", "private", "preprocess"),
    [
        ("Mrs Lindqvist, born 4 May 1961, is HIV positive.,Test result.", "Lindqvist", "null"),
        ("Mr Abernathy, born 4 May 1961, is HIV positive.,Test result.", "Abernathy", "masking.py:mask"),
        ("Ms Ostrowska is HIV positive.,Test result.", "Ostrowska", "masking.py:mask"),
    ],
)
def test_a_notice_names_the_line_and_quotes_nothing(summarize, receiver, name, monkeypatch, row, private, preprocess):
    address, notices = receiver
    monkeypatch.setenv("GISTLINE_NOTIFY_URL", address)
    Path("masking.py").write_text(MASKING)
    rows = [f"{order['text']},{order['summary']}" for order in tiny.order_rows(240)]
    Path("orders.csv").write_text("\n".join(["text,summary", *rows, row]))

    assert "line 242" in summarize(data="orders.csv", settings={"data.preprocess": preprocess}).refusal
    (notice,) = notices
    assert name in notice["title"]
    assert "failed in load_data" in notice["title"]
    assert "line 242" in notice["message"]
    assert private not in str(notice)
    if preprocess != "null":
        assert files_with(private, zenml_folder()) == []


@pytest.mark.parametrize("kind", [KeyError, InputError])
def test_no_message_is_sent_or_stored_unless_it_is_known_to_quote_nothing(receiver, monkeypatch, kind):
    address, notices = receiver
    monkeypatch.setenv("GISTLINE_NOTIFY_URL", address)
    error = kind("Mrs Lindqvist")
    with connected():
        from steps.runtime.alerts import announce_once

        announce_once("A schedule failed", error)
    (notice,) = notices
    assert "Lindqvist" not in str(notice)

    with pytest.raises(Withheld) as stored, withholding_messages("masking.py:mask"):
        raise error
    assert "Lindqvist" not in "".join(traceback.format_exception(stored.value))


def test_a_verdicts_notice_does_not_name_a_slices_value(receiver, monkeypatch):
    address, notices = receiver
    monkeypatch.setenv("GISTLINE_NOTIFY_URL", address)
    scores = {"metric": "rougeL", "ours": 10, "theirs": 50, "rows": 20, "max_drop": 5}
    worse = SliceHolds(passed=False, column="patient", value="Lindqvist", **scores)
    verdict = Verdict(rival=Rival(kind="untuned"), checks=[worse])
    with connected():
        from steps.runtime.alerts import announce_verdict

        announce_verdict("notes@2", verdict)
    assert "Lindqvist" in verdict.reason
    assert "where patient is …" in notices[0]["message"]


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
