import csv
import gzip
import json
import os
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
import tiny
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import gistline
from gistline_core.batch import input_file, spool
from gistline_core.config import DataSettings
from gistline_core.home import zenml_folder
from gistline_core.inference.generator import Generator
from gistline_core.inference.outputs import Output
from gistline_core.messages import log
from gistline_core.scoring.output_files import read_column

DOCS = Path(__file__).parents[2] / "docs"
TWO_TOKENS = {"generate.max_new_tokens": 2}
(AT_LIMIT,) = Output(reached_limit=True).warnings
CUT_SHORT = {"text": "the customer", "warnings": [AT_LIMIT], "confidence": pytest.approx(50, abs=50), "withheld": False}


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture
def tested(champion):
    """The test rows' sources, and what the evaluation step made of them."""
    rows = read_lines(champion.predictions)
    return [row["source"] for row in rows], [row["prediction"] for row in rows]


@pytest.mark.parametrize("argument", ["my notes", "mistyped.txt", "./"])
def test_a_path_is_not_taken_for_the_text(cli, champion, argument):
    Path("my notes").write_text("Hello.")
    assert "use --data" in cli("predict", "orders", argument).refusal


def test_a_text_may_be_longer_than_any_path(cli, champion):
    assert cli("predict", "orders", "notes " * 100).code == 0


def test_one_text_comes_with_its_warnings(cli, champion):
    done = cli("predict", "orders", "send one red lamp.", "--json", settings=TWO_TOKENS)
    assert done.json == CUT_SHORT
    assert AT_LIMIT in done.err


def test_python_marks_each_row(champion, monkeypatch):
    logged = []
    monkeypatch.setattr(log, "warning", logged.append)
    model = gistline.load("orders", settings=TWO_TOKENS)
    texts = ["", "send one red lamp."]
    assert [(output.text, output.warnings) for output in model.run(texts)] == [("", []), ("the customer", [AT_LIMIT])]
    assert model.predict(texts) == ["", "the customer"]
    assert logged[-1].endswith("(Rows, counted from 0: 1)")


def test_a_blank_cell_of_a_series_is_an_empty_text(tested):
    sources, expected = tested
    model = gistline.load("orders")
    assert model.predict(pd.Series([sources[0], None])) == [expected[0], ""]
    with pytest.raises(gistline.InputError, match="At index 1 it has nan"):
        model.predict([sources[0], float("nan")])


def test_every_way_in_gives_the_text_that_was_scored(tested, cli, fresh_cli, orders):
    sources, expected = tested
    assert len(set(expected)) > 1
    assert gistline.load("orders").predict(sources) == expected
    assert cli("predict", "orders@1", sources[0]).out == expected[0] + "\n"
    cold = fresh_cli("predict", "orders", stdin=sources[1], env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert cold.out == expected[1] + "\n"
    assert not re.search(r"\| +(zenml|torch)$", cold.err, re.MULTILINE)

    result = cli("--pipeline", "predict", "--model", "orders", "--data", orders, "--output", "out.jsonl", "--json").json
    assert result["version"] == 1
    assert result["rows"]["predicted"] == 30
    assert [row["prediction"] for row in read_lines("out.jsonl")] == expected


def test_plain_mlflow_loads_it_without_gistline_or_zenml(tested, registry):
    sources, expected = tested
    script = (
        "import json, sys; sys.modules.update(gistline=None, gistline_core=None, zenml=None); import mlflow;"
        "model = mlflow.pyfunc.load_model('models:/orders@champion'); texts = json.load(sys.stdin);"
        "short = [model.predict(texts[:1], params={'max_new_tokens': 2, 'warnings': on}) for on in (False, True)];"
        "print(json.dumps([model.predict(texts), *short]))"
    )
    environment = os.environ | {"MLFLOW_TRACKING_URI": registry.uri}
    done = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(sources), env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [expected, ["the customer"], [CUT_SHORT]]


def test_an_export_works_with_plain_transformers(tested, cli):
    sources, expected = tested
    assert cli("models", "export", "orders", "exported", "--ctranslate2").code == 0
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained("exported"), AutoTokenizer.from_pretrained("exported")
    inputs = tokenizer(["summarize: " + text for text in sources], padding=True, return_tensors="pt")
    assert tokenizer.batch_decode(model.generate(**inputs), skip_special_tokens=True) == expected
    assert "# orders@1" in Path("exported/README.md").read_text()
    assert Path("exported/ctranslate2/model.bin").is_file()
    assert Path("exported/model.safetensors").stat().st_nlink == 1
    assert gistline.load("exported").predict(sources) == expected
    assert "not an empty folder" in cli("models", "export", "orders", "exported").refusal


ROWS = [
    {"id": "007", "text": "send one red lamp.", "note": "=HYPERLINK(1)", "n": -5, "mixed": 1},
    {"id": "008", "text": "", "note": 'a,\n"b"', "n": None, "mixed": "one", "prediction": "old"},
]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_file_keeps_its_rows_and_columns(champion, cli, suffix):
    tiny.write_rows(Path("in.jsonl"), ROWS)
    assert cli("predict", "orders", "--data", "in.jsonl", "--output", f"out.{suffix}").code == 0
    if suffix == "csv":
        with Path("out.csv").open(newline="", encoding="utf-8-sig") as file:
            first, second = csv.DictReader(file)
    else:
        first, second = read_lines("out.jsonl") if suffix == "jsonl" else parquet.read_table("out.parquet").to_pylist()
    assert first["id"] == "007"
    assert first["model_version"] == "orders@1"
    assert second["note"] == ROWS[1]["note"]
    assert first["prediction"].startswith("the customer wants")
    assert second["prediction"] == ""
    assert second["input_prediction"] == "old"
    assert (first["note"], first["n"]) == (("'=HYPERLINK(1)", "-5") if suffix == "csv" else ("=HYPERLINK(1)", -5))
    assert sorted(os.listdir()) == ["in.jsonl", f"out.{suffix}"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("suffix", "expected"), [("jsonl", [[AT_LIMIT], []]), ("parquet", [[AT_LIMIT], []]), ("csv", [AT_LIMIT, ""])]
)
def test_a_file_marks_each_row(champion, cli, suffix, expected):
    tiny.write_rows(Path("in.jsonl"), ROWS)
    cli("predict", "orders", "--data", "in.jsonl", "--output", f"out.{suffix}", settings=TWO_TOKENS)
    rows = read_column(f"out.{suffix}", "source", DataSettings())
    assert [row.columns["warnings"] for row in rows] == expected


def test_a_csv_is_written_for_excel_and_read_back_as_it_was(champion, cli):
    harmless = ["+49 170 1234567", "+1 (555) 010-0199", "@jörg", "- Customer: Hello!", "-1,5", "'quoted'"]
    formulas = ["=1+1", " =A1", "+A1", "-2+3", "@SUM(A1)", "- 1+cmd|' /C calc'!A0", '- HYPERLINK ("x")', "'=1"]
    with Path("in.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["text", "=note"], *(["lamp", one] for one in harmless + formulas)])
    cli("predict", "orders", "--data", "in.csv", "--output", "out.csv")

    header, *rows = Path("out.csv").read_text(encoding="utf-8").splitlines()
    assert header == '\ufeff"text";"\'=note";"prediction";"model_version";"warnings";"confidence";"withheld"'
    assert [cells[1] for cells in csv.reader(rows, delimiter=";")] == harmless + [f"'{cell}" for cell in formulas]
    assert [row.columns["=note"] for row in read_column("out.csv", "source", DataSettings())] == harmless + formulas


@pytest.mark.parametrize(
    ("file", "content"), [("in.txt.gz", "red lamp\n\nblue\n"), ("in.csv.gz", "body\nred lamp\n\nblue\n")]
)
def test_empty_lines_keep_their_place(champion, cli, file, content):
    Path(file).write_bytes(gzip.compress(content.encode()))
    assert cli("predict", "orders", "--data", file, "--output", "out.jsonl").code == 0
    assert [bool(row["prediction"]) for row in read_lines("out.jsonl")] == [True, False, True]


def test_an_interrupted_job_goes_on_and_gives_the_same_file(champion, cli, monkeypatch):
    tiny.write_rows(Path("in.jsonl"), tiny.order_rows(50))
    monkeypatch.setattr(spool, "CHUNK_ROWS", 10)
    arguments, run, sizes = ("predict", "orders", "--data", "in.jsonl", "--output"), Generator.run, []
    cli(*arguments, "unbroken.jsonl")

    def interrupting(self, texts, advance):
        sizes.append(len(texts))
        if len(sizes) in (3, 8):
            raise KeyboardInterrupt
        return run(self, texts, advance)

    monkeypatch.setattr(Generator, "run", interrupting)
    assert cli(*arguments, "out.jsonl").code == 1
    assert not Path("out.jsonl").exists()
    with Path(".out.jsonl.progress").open("a") as journal:
        journal.write('[["half a li')
    assert "Going on from row 21" in cli(*arguments, "out.jsonl").err
    assert len(sizes) == 6
    assert Path("out.jsonl").read_bytes() == Path("unbroken.jsonl").read_bytes()

    assert cli(*arguments, "out.jsonl").code == 1
    assert "Starting afresh" in cli(*arguments, "out.jsonl", settings={"generate.max_new_tokens": 2}).err


def test_shards_give_the_same_file_from_one_reading_and_only_failed_ones_are_redone(champion, cli, monkeypatch):
    typed = {
        "day": date(2020, 1, 2),
        "at": datetime(2020, 1, 2, 3, tzinfo=UTC),
        "price": Decimal("1.50"),
        "raw": b"\xff",
    }
    parquet.write_table(pa.Table.from_pylist([row | typed for row in tiny.order_rows(47)]), "in.parquet")
    monkeypatch.setattr(spool, "CHUNK_ROWS", 10)
    readings, read_rows = [], input_file.read_rows
    monkeypatch.setattr(input_file, "read_rows", lambda *given: readings.append(1) or read_rows(*given))
    assert cli("predict", "orders", "--data", "in.parquet", "--output", "whole.parquet").code == 0
    assert parquet.read_table("whole.parquet").to_pylist()[0].items() >= typed.items()
    assert parquet.read_schema("whole.parquet").field("warnings").type.value_type == pa.string()

    remote, run, calls = "memory://bucket/out.parquet", Generator.run, iter(range(99))
    fsspec.filesystem("memory").makedirs("bucket", exist_ok=True)
    job = ("--pipeline", "predict", "--model", "orders", "--data", "in.parquet", "--output", remote, "--set=shards=3")
    Path("mine.py").write_text("def mask(text): return text")
    job += ("--set=data.preprocess=mine.py:mask",)
    earlier = set(zenml_folder().rglob("chunks.jsonl"))

    def stored(output):
        return [path for path in set(zenml_folder().rglob("chunks.jsonl")) - earlier if output in path.parts]

    def failing_first_and_last(*arguments):
        if next(calls) in (0, 5):
            raise gistline.GistlineError("The pod was evicted.")
        return run(*arguments)

    monkeypatch.setattr(Generator, "run", failing_first_and_last)
    with monkeypatch.context() as killed:  # a killed run gets no further than its failure
        killed.setattr("steps.prediction.discard_own_cells", lambda: None)
        assert cli(*job).code == 1
    assert stored("cells")

    assert cli(*job).code == 1
    assert stored("sources")
    assert not stored("cells")
    result = cli(*job, "--json").json
    assert not stored("cells")
    assert [result["steps"][f"shard_{number}"] for number in "123"] == ["cached", "cached", "completed"]
    assert result["predictions"] == remote
    assert result["rows"]["predicted"] == 47
    assert len(readings) == 4
    assert fsspec.filesystem("memory").cat(remote) == Path("whole.parquet").read_bytes()


def test_one_prediction_imports_no_large_library_and_follows_a_promotion(summarize, cli, fresh_cli, name):
    summarize(settings={"train.max_steps": 2})
    summarize("--no-promote")
    cli("models", "promote", f"{name}@2")
    done = fresh_cli("predict", name, "send one red lamp please.", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.out.startswith("the customer wants")
    imported = {line.split("|")[-1].strip() for line in done.err.splitlines()}
    assert "ctranslate2._ext" in imported and not imported & {"torch", "transformers", "mlflow", "zenml", "pandas"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["orders", "--data", "in.jsonl", "--output", "./in.jsonl"], "is the input itself"),
        (["orders", "--data", "in.jsonl", "--output", "out.xlsx"], ".jsonl, .csv, .parquet"),
        (["orders", "--data", "in.jsonl"], "both --data PATH and --output FILE"),
        (["orders@9", "text"], "Name a version: orders@1"),
    ],
)
def test_mistakes(champion, cli, arguments, cause):
    tiny.write_rows(Path("in.jsonl"), ROWS)
    assert cause in cli("predict", *arguments).refusal
    assert read_lines("in.jsonl") == ROWS


def test_the_manuals_python_example(tiny_model, monkeypatch, capfd):
    (example,) = re.findall(r"```python\n(import gistline\n.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    pd.DataFrame(tiny.order_rows(120)).to_csv("tickets.csv", index=False)
    run = gistline.run

    def on_a_tiny_model(pipeline, settings, **options):
        return run(pipeline, model=tiny_model(), settings=settings | tiny.QUICK, **options)

    monkeypatch.setattr(gistline, "run", on_a_tiny_model)
    exec(example, {})
    assert "the customer wants" in capfd.readouterr().out
