"""What every family of models can do."""

import re
from contextlib import chdir, redirect_stdout
from io import StringIO

import mlflow.pyfunc
import pytest
import servers
import tiny

import gistline
from gistline_core.models.loading import load_predictor
from gistline_core.serving.service import Served, Service

pytestmark = pytest.mark.usefixtures("lean_runs")

ROWS = list(tiny.order_rows(4, seed=9))
TEXTS = [row["text"] for row in ROWS]
LANGUAGES = {"model.languages": ["en", "de"], "generate.by_sentence": False}
RUNS = {
    "llama": ("summarize", {"search.trials": 2, "search.space": {"train.learning_rate": [0.01, 1e-5]}}),
    "gpt2": ("translate", LANGUAGES),
    "bart": ("summarize", {}),
    "mbart": ("translate", LANGUAGES),
    "m2m_100": ("translate", LANGUAGES),
}


@pytest.mark.parametrize("kind", RUNS)
def test_it_learns_and_answers_alike_wherever_it_runs(cli, tiny_model, orders, registry, name, tmp_path, kind):
    task, settings = RUNS[kind]
    columns = {"data.source": "text", "data.target": "summary", "train.eval_strategy": "steps", "train.eval_steps": 60}
    settings = tiny.QUICK | columns | {"model.max_source_length": 96} | settings
    assert gistline.run(task, data=orders, model=tiny_model(kind), name=name, settings=settings).promoted

    model = gistline.load(name, settings={"generate.long_inputs": "chunk"})
    outputs = model.predict(TEXTS)
    assert all(output.startswith("the customer wants a") for output in outputs), outputs
    assert "the customer" in model.predict([" ".join(TEXTS * 6)])[0]
    assert list(mlflow.pyfunc.load_model(registry.location(registry.get(name))).predict(TEXTS)) == outputs
    with servers.in_a_thread(Service(Served(name, load_predictor(model.folder)))) as server:
        assert [one["text"] for one in server.predict(*TEXTS)["results"]] == outputs

    assert cli("models", "export", name, tmp_path / "out").code == 0
    snippet = re.findall(r"```python\n(.*?)```", (tmp_path / "out" / "README.md").read_text(), re.DOTALL)[1]
    with chdir(tmp_path / "out"), redirect_stdout(StringIO()) as printed:
        exec(snippet.replace("Your text.", TEXTS[0]), {})
    assert printed.getvalue().removeprefix("__de__").strip() == outputs[0]


@pytest.mark.slow
def test_a_champion_is_beaten_by_another_family(summarize, tiny_model):
    assert summarize(settings={"generate.max_new_tokens": 2}).json["promoted"]
    challenger = summarize(model=tiny_model("llama")).json
    assert challenger["version"] == 2, challenger["reason"]
    assert challenger["promoted"] is True, challenger["reason"]
    assert "champion" in challenger["baselines"], challenger["reason"]
