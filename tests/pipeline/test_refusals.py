"""A user's mistake ends in a short message and exit code 2, before any training."""

import http.server
import json
import os
import shutil
import socket
import threading

import pytest
import tiny
import torch

pytestmark = pytest.mark.usefixtures("lean_runs")


@pytest.fixture(autouse=True)
def _no_training(monkeypatch):
    monkeypatch.setattr("gistline_core.training.run._attempt", lambda job: pytest.fail("training began"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"data": "absent.csv"}, "there is no file or folder at"),
        ({"model": "./absent"}, "There is no model folder"),
        ({"model": "nobody@3"}, "No model is registered as nobody"),
        ({"settings": {"data.source": "body"}}, "no single column matches data.source='body'"),
        ({"settings": {"train.max_step": 1}}, "Did you mean max_steps?"),
        ({"settings": {"gate.metric": "perplexity"}}, "summarize has no metric perplexity"),
        ({"settings": {"score.extra_metrics": "[./absent.py]"}}, "evaluate.load('./absent.py') failed"),
        ({"settings": {"steps.train_model.settings.resources.memory": "900TB"}}, "asks for 900TB of memory"),
    ],
    ids=str,
)
def test_mistakes(summarize, options, cause):
    assert cause in summarize(**options).refusal


@pytest.mark.parametrize("key", ["score.slices", "gate.incumbent", "gate.metric"])
def test_a_dry_run_finds_what_scoring_would_lack(summarize, key):
    value = {"score.slices": "[absent]", "gate.incumbent": "absent", "gate.metric": "absent.py:score"}[key]
    assert "absent" in summarize("--dry-run", settings={key: value}).refusal


def test_a_misspelt_registered_name(cli, champion):
    message = cli("predict", "order", "A text.").refusal
    assert "Did you mean orders?" in message
    assert "HF_HUB_OFFLINE" in message, "it may be a hub model after all"


def test_gpus_that_are_not_there(summarize):
    have = torch.cuda.device_count()
    message = summarize(settings={"steps.evaluate_model.settings.resources.gpu_count": have + 1}).refusal
    assert f"--set steps.evaluate_model.settings.resources.gpu_count={have}" in message
    assert "Rows:" not in message


def test_a_model_of_the_wrong_kind(summarize, tiny_model):
    assert "needs one that writes text" in summarize(model=tiny_model("bert")).refusal


def test_a_model_that_brings_its_own_code(summarize, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | {"auto_map": {"AutoConfig": "custom.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    assert "never runs code" in summarize(model=folder).refusal


def test_a_model_whose_weights_are_cut_short(summarize, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "model")
    os.truncate(folder / "model.safetensors", 5000)
    assert "model.safetensors is cut short" in summarize(model=folder).refusal


def test_a_model_that_cannot_spell_the_data(summarize, tmp_path):
    data = tiny.write_orders(tmp_path / "data")
    tiny.write_rows(data / "train.jsonl", (row | {"summary": "ố ư ố {"} for row in tiny.order_rows(20)))
    message = summarize(data=data).refusal
    assert "ố ư {" in message
    assert "google/mt5-small" in message


@pytest.mark.parametrize(("listening", "cause"), [(True, "There is no model who/ever"), (False, "cannot be reached")])
def test_an_unknown_model_and_an_unreachable_hub(fresh_cli, tmp_path, listening, cause):
    class EmptyHub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), EmptyHub) as hub, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        port = hub.server_port if listening else closed.getsockname()[1]
        hub_settings = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        done = fresh_cli("--pipeline", "summarize", "--model", "who/ever", "--dry-run", env=hub_settings)
        hub.shutdown()
    assert cause in done.refusal
    assert len(done.err.splitlines()) == 2


def test_a_wrong_column_does_not_wait_for_zenml(fresh_cli, orders):
    arguments = ("--pipeline", "summarize", "--data", orders, "--set", "data.source=body")
    refusal = fresh_cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).refusal
    assert "no single column matches" in refusal
    assert " zenml\n" not in refusal


def test_train_is_no_command(fresh_cli):
    assert "--pipeline summarize --data PATH" in fresh_cli("train", "tickets.csv").err.splitlines()[-1]
