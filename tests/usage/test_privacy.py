"""What a training asked to keep private stays so: in every use of the model, under its name, and in an export."""

import json
import re
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pytest
import servers
import tiny

import gistline
from gistline.launch.request import ready_pin
from gistline.launch.stack import connected
from gistline_core import migrations
from gistline_core.config import load_config, read_settings
from gistline_core.data.loading import load_splits
from gistline_core.data.preprocessing import applied_functions, preprocessor
from gistline_core.data.rows import Splits
from gistline_core.files import files_under
from gistline_core.home import zenml_folder
from gistline_core.inference.generator import Generator
from gistline_core.inference.outputs import Output
from gistline_core.inference.preprocessing import require_function
from gistline_core.models.folder import fingerprint
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import NoRegistry, pin_model
from gistline_core.registry.privacy import check_name
from gistline_core.registry.registration import register
from gistline_core.registry.version import TAG, Lineage
from gistline_core.serving.following import Follower
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.results import Result
from gistline_core.serving.service import Served, Service
from gistline_core.tasks import TASKS
from gistline_core.tasks.model_setup import set_up

MASKING = Path(__file__).parents[2] / "examples" / "masking.py"
MASK = {"data.preprocess": f"{MASKING}:mask_names"}
NAMED = "Dr. Okafor here. send one red lamp please."
MASKED = "[NAME] here. send one red lamp please."
REFUSAL = "private@1 was trained on texts that went through mask_names"
DATA_TEXT = re.compile(r"Okafor|example\.com|north|south|lamp|chair|customer|李")
NO_JUDGE = {"score.judge": "off"}


def write_notes(folder, person):
    for seed, (split, count) in enumerate({"train": 60, "validation": 8, "test": 20}.items()):
        rows = [
            {"email": f"c{number}@example.com", "shop": ["north", "south"][number % 2]}
            | row
            | {"text": f"{person}: {row['text']}"}
            for number, row in enumerate(tiny.order_rows(count, seed))
        ]
        tiny.write_rows(folder / f"{split}.jsonl", rows)
    return folder


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    return write_notes(tmp_path_factory.mktemp("notes"), "Dr. Okafor")


@pytest.fixture(scope="module")
def private(notes, tiny_model):
    """The result of the run that made `private@1`, with masked names and `report.text=false`."""
    settings = tiny.QUICK | MASK | {"report.text": False, "score.slices": ["shop"], "train.max_steps": 30}
    result = gistline.run("summarize", data=notes, model=tiny_model(), name="private", settings=settings)
    assert result.promoted
    return result


@pytest.fixture
def texts_read(monkeypatch):
    """The texts that reach a model from now on."""
    read, run = [], Generator.run_with_drafts
    monkeypatch.setattr(
        Generator, "run_with_drafts", lambda self, texts, *more: read.extend(texts) or run(self, texts, *more)
    )
    return read


def is_stored(text):
    return any(text.encode() in path.read_bytes() for path in files_under(zenml_folder() / "local_stores"))


def add_copy(registry, model, name):
    """Registers the files of a version under another name."""
    version = registry.get(model)
    folder = Path(shutil.copytree(registry.folder(version), f"copy-of-{version}"))
    lineage = Lineage(**version.model_dump() | {"fingerprint": fingerprint(folder)})
    return register(registry, name, folder, lineage, {}, "test")


def test_one_function_masks_names_in_training_and_in_every_way_of_predicting(private, cli, texts_read):
    assert "Okafor" not in Path(private.predictions).read_text()
    assert "[NAME]: " in Path(private.predictions).read_text()

    model = gistline.load("private", settings=MASK)
    model.predict([NAMED])
    model.predict([{"text": NAMED}])
    cli("predict", model.name, NAMED, settings=MASK)
    tiny.write_rows(Path("in.jsonl"), [{"text": NAMED}])
    cli("predict", model.name, "--data", "in.jsonl", "--output", "out.jsonl", settings=MASK)
    served = Served("private@1", load_predictor(model.folder), preprocessor(*MASK.values()))
    with servers.in_a_thread(Service(served, Recorder(Path("records"), keep_days=1))) as server:
        (answer,) = server.predict(NAMED)["results"]
        assert server.post("/feedback", {"id": answer["id"], "target": "Dr. Okafor wants it"}).ok

    assert texts_read == [MASKED] * 5
    assert json.loads(Path("out.jsonl").read_text())["text"] == NAMED
    recorded = "".join(path.read_text() for path in files_under(Path("records")))
    assert "[NAME] wants it" in recorded
    assert "Okafor" not in recorded


@pytest.mark.parametrize(
    "line",
    [
        "predict private text",
        "predict private text --set data.preprocess=null",
        "predict private --data DATA --output out.jsonl",
        "serve private --port 0 --record records",
        "models compare private private@1",
        "--pipeline evaluate --model private --data DATA",
        "--pipeline predict --model private --data DATA --output out.jsonl",
        "--pipeline monitor --model private --data DATA --dry-run",
        "--pipeline summarize --model private --name other --data DATA",
        "--pipeline summarize --model TINY --name other --data DATA --search 2 --set search.space.model.name=[private]",
        "--pipeline summarize --model TINY --name private --data DATA",
        "--pipeline summarize --model TINY --name private --data DATA --dry-run",
    ],
)
def test_a_masked_model_is_refused_without_its_function(private, notes, tiny_model, cli, line):
    places = {"DATA": notes, "TINY": tiny_model()}
    assert REFUSAL in cli(*(places.get(word, word) for word in line.split())).refusal
    assert list(Path().iterdir()) == []


def test_another_function_is_refused_and_off_is_obeyed(private, texts_read):
    Path("mine.py").write_text("def lower(text): return text.lower()\nmask_names = lower")
    with pytest.raises(gistline.InputError, match="and these would not"):
        gistline.load(private.model_dir)
    with pytest.raises(gistline.InputError, match="and these go through lower"):
        gistline.load("private", settings={"data.preprocess": "mine.py:lower"})

    for reference in ("mine.py:mask_names", "off", False):
        gistline.load("private", settings={"data.preprocess": reference}).predict([NAMED])
    assert texts_read == [NAMED.lower(), NAMED, NAMED]


def test_a_server_does_not_follow_to_a_masked_champion(champion, private, registry, name, capfd):
    def load(reference):
        pin = ready_pin(reference, {}, registry)
        return Served(pin.name, load_predictor(pin.fetch(registry)))

    service = Service(load(str(add_copy(registry, "orders", name))))
    registry.client.set_registered_model_alias(name, "champion", str(add_copy(registry, "private", name).version))
    Follower(service, registry, name, load).check()
    service.close()
    assert service.served.name == f"{name}@1"
    assert "went through mask_names" in capfd.readouterr().err


def test_plain_mlflow_asks_for_the_function(private, registry, monkeypatch):
    location = registry.location(registry.get("private"))
    with pytest.raises(Exception, match=r"GISTLINE_PREPROCESS=FILE\.py:mask_names"):
        mlflow.pyfunc.load_model(location)

    Path("mine.py").write_text("def mask_names(text): return 'Hi'")  # so short that it is returned as it is
    monkeypatch.setenv("GISTLINE_PREPROCESS", "mine.py:mask_names")
    assert mlflow.pyfunc.load_model(location).predict([NAMED]) == ["Hi"]


def test_a_version_without_a_manifest_in_its_tags_keeps_its_function(private, registry, name):
    version = add_copy(registry, "private", name)
    folder = Path(private.model_dir)
    old_fingerprint, *_ = migrations.format_1_fingerprints(folder, version.manifest.model_dump())
    for key, value in {"format_version": "1", "fingerprint": old_fingerprint}.items():
        registry.client.set_model_version_tag(name, "1", TAG + key, value)
    assert registry.get(str(version)).manifest is None
    with pytest.raises(gistline.InputError, match="went through mask_names"):
        check_name(registry, name, None)

    # Registering it again gives it today's code for plain MLflow.
    script = Path(registry.location(version).removeprefix("file://"), "pyfunc_model.py")
    script.unlink()
    assert register(registry, name, folder, Lineage(**version.model_dump()), {}, "test").version == 1
    assert "self.preprocess" in script.read_text()


def test_a_pipeline_of_ones_own_is_refused_before_it_stores_a_row(private, tiny_model, tmp_path):
    """A scheduled run does not pass through the command line either, and is refused by the same step."""
    data = write_notes(tmp_path, "Dr. Lindqvist")
    with connected():
        from zenml import pipeline
        from zenml.enums import ExecutionMode

        from gistline import steps

        @pipeline(execution_mode=ExecutionMode.FAIL_FAST)
        def own(parameters: steps.Parameters):
            splits, _, profile = steps.load_data(parameters.task, parameters.data)
            steps.train_and_promote(parameters, splits, profile)

        settings = tiny.QUICK | {"data.path": str(data), "model.name": str(tiny_model()), "name": "private"}
        with pytest.raises(gistline.InputError, match=REFUSAL):
            own(steps.parameters_for("summarize", settings))
        with pytest.raises(gistline.InputError, match=REFUSAL):  # a budget hands the model to another step
            own(steps.parameters_for("summarize", settings | {"model.name": "private", "name": "other", "minutes": 5}))
    assert not is_stored("Lindqvist")


def test_mapped_splits_name_their_functions(tmp_path):
    mapped = Splits(tmp_path).map(str.strip).map(lambda text: text)
    later = applied_functions(mapped.path)
    assert later == ["strip", "preprocess"]
    require_function("a@1", "strip", None, later)
    require_function("a@1", "clean_and_strip_and_preprocess", "mine.py:clean", later)
    with pytest.raises(gistline.InputError, match="these go through strip_and_preprocess"):
        require_function("a@1", "clean_and_strip_and_preprocess", None, later)


def test_mapped_splits_give_the_model_a_masked_prompt(tiny_model, tmp_path):
    prompt = "Summarize this for Okafor:\n"
    chats = [
        {"messages": [{"role": "user", "content": prompt + row["text"]}, {"role": "assistant", "content": "A lamp."}]}
        for row in tiny.order_rows(80)
    ]
    flags = {"data.path": tiny.write_rows(Path("chats.jsonl"), chats), "model.name": tiny_model()}
    parameters = load_config("summarize", flags=flags).parameters
    splits, profile = load_splits(parameters.data, TASKS["summarize"].columns, tmp_path)
    mapped = splits.map(lambda text: text.replace("Okafor", "[NAME]"))

    pin = set_up(pin_model(parameters.model, NoRegistry()), NoRegistry(), parameters, profile, mapped)
    assert "Okafor" not in pin.manifest.model_dump_json()
    assert pin.manifest.llm_prompt.text_in(prompt + "A text.") == "A text."


def test_a_functions_own_error_is_not_repeated():
    Path("mine.py").write_text("def mask(text): return {}[text]")
    with pytest.raises(gistline.InputError, match="mask failed on a text: KeyError") as refusal:
        preprocessor("mine.py:mask")(NAMED)
    assert "Okafor" not in str(refusal.value)


def test_a_trainings_result_quotes_nothing(private):
    assert private.samples == []
    assert list(private.slices["shop"]) == ["Value 1", "Value 2"]


def test_a_comparison_quotes_nothing_unless_it_is_told_to(private, champion, cli):
    settings = MASK | NO_JUDGE | {"gate.max_slice_drop": 0, "generate.max_new_tokens": 12}
    run = cli("models", "compare", "orders", "private", "--json", settings=settings)
    assert list(run.json["slices"]["shop"]) == ["Value 1", "Value 2"]
    assert {check["value"] for check in run.json["checks"] if check["name"] == "slice"} == {"Value 1", "Value 2"}
    assert not DATA_TEXT.search(run.out + run.err + Path(run.json["report"]).read_text())

    told = gistline.compare("private", "private", settings=MASK | NO_JUDGE | {"report.text": True})
    assert list(told.slices["shop"]) == ["north", "south"]
    assert "lamp" in Path(told.report).read_text()


def test_evaluating_and_monitoring_quote_nothing(private, notes, cli, registry, texts_read):
    settings = MASK | NO_JUDGE | {"score.slices": "[shop]"}
    run = cli("--pipeline", "evaluate", "--model", "private", "--data", notes, "--json", settings=settings)
    assert not DATA_TEXT.search(run.out + run.err + Path(run.json["report"]).read_text())
    experiment = registry.client.get_experiment_by_name("evaluate").experiment_id
    (logged,) = registry.client.search_runs([experiment], "tags.model = 'private@1'")
    files = {file.path for file in registry.client.list_artifacts(logged.info.run_id)}
    assert files == {"config.json", "report.html"}

    recorder = Recorder(Path("records"), keep_days=1)
    results = [Result(f"Dr. Okafor: {row['text']}", Output(), []) for row in tiny.order_rows(12, 7)]
    ids = [recorder.answered("private@1", result) for result in results]
    run = cli("--pipeline", "monitor", "--model", "private", "--data", "records", "--json", settings=MASK)
    assert not DATA_TEXT.search(run.out + run.err + Path(run.json["report"]).read_text())
    assert run.json["drift"]["unusual"][0]["id"] in ids
    assert texts_read[-1].startswith("[NAME]: ")


def test_only_a_report_text_that_was_set_is_stored():
    assert "text" not in load_config().parameters.model_dump()["report"]
    assert read_settings(flags={"report.text": True}) == {"parameters": {"report": {"text": True}}}


@pytest.mark.parametrize("model", ["orders", "private"])
def test_an_export_has_none_of_the_data(champion, private, cli, model):
    assert cli("models", "export", model, "out").code == 0
    assert {path.name for path in Path("out/evidence").iterdir()} == {"config.json", "evaluation.json"}
    written = [Path("out/README.md"), Path("out/gistline.json"), *Path("out/evidence").iterdir()]
    assert not DATA_TEXT.search("".join(path.read_text() for path in written))
    assert [np.load(path).size for path in Path("out").glob("*.npy")] == [0]


def test_an_export_with_data_says_what_it_holds(private, cli):
    run = cli("models", "export", "private", "out", "--with-data")
    assert "20 test rows, with email, shop, source" in run.err
    assert "hashes of 60 training sources" in run.err
    assert Path("out/evidence/predictions.jsonl").read_text().count("example.com") == 20
    assert Path("out/evidence/report.html").is_file()
    assert "went through mask_names" in cli("predict", "out", "text").refusal


@pytest.mark.parametrize("value", ["'north'", '"O\'Neil: a against b"', "'a value that was cut sho…"])
def test_a_stored_model_card_loses_the_value_of_a_slice(value):
    card = "# a@2\n\nIt is worse than the champion a@1 where shop is {}: ROUGE-L 1.0 against 9.0 on 15 rows.\n"
    assert migrations.unquoted_card(card.format(value)) == card.format("…")
