"""`forget`, on a real store."""

import shlex
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest
import tiny
from chat_stand_in import completion

import gistline
from gistline_core.data.server_records import Answer, Feedback, file_of, mark
from gistline_core.home import zenml_folder


def files_with(word, *roots):
    files = (path for root in roots for path in root.rglob("*") if path.is_file())
    return [path for path in files if word.lower().encode() in path.read_bytes().lower()]


def made_up_word():
    return "Q" + "".join(chr(ord("a") + int(digit, 16)) for digit in uuid.uuid4().hex[:9])


def write_records(folder, private_source):
    folder.mkdir(exist_ok=True)
    mark(folder, keep_days=30)
    now = datetime.now(UTC)
    fields = {"time": now, "model": "orders@1", "text": "the customer wants a lamp", "cut_off": False}
    for kind, more in ((Answer, {}), (Feedback, {"target": "the customer wants a red lamp"})):
        records = [
            kind(id="private", source=private_source, **fields, **more),
            kind(id="other", source="well hello. send one red lamp, and be quick.", **fields, **more),
        ]
        lines = "".join(record.model_dump_json() + "\n" for record in records)
        file_of(folder, kind, f"{now:%Y-%m-%d}", "server").write_text(lines)
    return folder


@pytest.mark.slow
def test_a_forgotten_text_leaves_every_byte_of_the_store_and_stays_out(summarize, cli, registry, name, tmp_path):
    person, illness, tested_illness, address = (made_up_word() for _ in range(4))
    data = tiny.write_orders(tmp_path / "orders")
    trained = {"text": f"hello, {person} here, ill with {illness}. send one red lamp.", "summary": "a red lamp"}
    tested = {"text": f"now {tested_illness} is over, send one blue chair.", "summary": "a blue chair"}
    tiny.write_rows(data / "train.jsonl", [trained, *tiny.order_rows(96)])
    others = [row | {"email": "shop@example.com"} for row in tiny.order_rows(30, seed=2)]
    tiny.write_rows(data / "test.jsonl", [tested | {"email": f"{person}@{address}.example"}, *others])
    records = write_records(tmp_path / "records", f"it is {person.upper()} again, still with {illness}. send one lamp.")
    settings = {"data.corrections": records, "score.slices": "[email]", "model.max_unknown_share": 1}
    first = summarize(data=data, settings=settings).json
    summarize(data=data, model=f"{name}@1", settings=settings | {"train.max_steps": 2, "data.max_train_rows": 20})
    answers = gistline.load(name).predict(["hello. send one red lamp now."])
    held = set(files_with(person, zenml_folder(), records))

    preview = cli("forget", "--text", person, "--record", records, "--json").json
    assert set(files_with(person, zenml_folder(), records)) == held
    assert preview["versions"] == [f"{name}@1", f"{name}@2"]
    assert preview["rows"] == 3
    assert {"rows", "tokens", "predictions", "reports", "results", "records", "MLflow"} <= set(preview["places"])

    receipt = cli("forget", "--text", person, "--record", records, "--yes", "--json").json
    assert receipt["places"] == preview["places"]
    assert any("Hub datasets" in line and "a teacher's cache" in line for line in receipt["not_reached"])
    assert not [line for line in receipt["not_reached"] if " holds " in line]
    for word in (person, illness, tested_illness, address):
        assert files_with(word, zenml_folder(), records) == []

    assert len(files_with("be quick", records)) == 2
    assert len(Path(first["predictions"]).read_text().splitlines()) == len(others)
    shown = cli("models", "show", name, "--json").json
    assert Path(shown["report"]).read_text().count("<article") == len(others)
    assert gistline.load(name).predict(["hello. send one red lamp now."]) == answers
    assert cli("forget", "--text", person, "--json").json["versions"] == receipt["versions"]
    assert "learnt a text that was forgotten" in summarize(data=data, model=f"{name}@1").refusal

    # The data still has the rows, and a correction brings one again.
    write_records(records, trained["text"])
    train, promote, prune = (shlex.split(command)[1:] for command in receipt["commands"])
    replacement = cli(*train, "--json").json
    assert replacement["rows"]["test"] == len(others)
    assert cli(*promote).code == 0
    assert registry.champion(name).version == replacement["version"]
    assert cli(*prune, "--yes").code == 0
    assert [version.version for version in registry.versions(name)] == [3]
    for word in (person, illness, tested_illness):
        assert files_with(word, zenml_folder()) == []


@pytest.mark.slow
def test_a_version_whose_ancestor_was_pruned_is_named_as_unchecked(summarize, cli, tiny_model, name, tmp_path):
    person = made_up_word()
    row = {"text": f"hello, this is {person} again. send one red lamp.", "summary": "a red lamp"}
    data = tiny.write_orders(tmp_path / "orders")
    tiny.write_rows(data / "train.jsonl", [row, *tiny.order_rows(20)])
    brief = {"train.max_steps": 2, "promote": False}
    summarize(data=data, settings=brief)
    summarize(model=f"{name}@1", settings=brief)
    cli("models", "promote", f"{name}@2")
    cli("models", "prune", "--yes")

    by_name = cli("forget", "--text", person, "--json").json
    assert by_name["versions"] == []
    assert list(by_name["places"]) == ["results"]  # the example in the pruned run's profile
    assert any(line.startswith(f"{name}@2 learnt 1 row that") for line in by_name["not_reached"])
    by_row = cli("forget", "--data", tiny.write_rows(tmp_path / "gone.jsonl", [row]), "--json").json
    assert by_row["versions"] == [f"{name}@2"]
    assert f"--model {tiny_model()} " in by_row["commands"][0]


@pytest.mark.slow
@pytest.mark.usefixtures("lean_runs")
def test_a_version_whose_prompt_holds_the_text_is_named(summarize, cli, registry, name, tmp_path):
    person = made_up_word()
    prompt = f"Summarize this order, as {person} would:\n"
    _, response, _ = completion("a lamp")
    calls = [
        {"request": {"messages": [{"role": "user", "content": prompt + row["text"]}]}, "response": response}
        for row in tiny.order_rows(80)
    ]
    data, brief = tiny.write_rows(tmp_path / "logs.jsonl", calls), {"train.max_steps": 2, "promote": False}
    summarize(data=data, settings=brief)

    receipt = cli("forget", "--text", person, "--yes", "--json").json
    assert any(line.startswith(f"{name}@1 remembers a prompt that holds it") for line in receipt["not_reached"])

    summarize(data=data, settings=brief)
    remembered = registry.get(f"{name}@2").manifest.llm_prompt
    assert person not in remembered.before
    assert remembered.text_in(prompt + "A text.") == "A text."


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--text", " ?"], "letter or digit"), (["--text", "Anna", "--record", "none"], "not a folder")],
)
def test_a_mistake_is_refused(cli, arguments, cause):
    assert cause in cli("forget", *arguments, "--yes").refusal
