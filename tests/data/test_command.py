import json
import subprocess
import sys
from pathlib import Path

RUN = Path(__file__).parents[2] / "run.py"


def data(*arguments, python=(), piped=None):
    command = [sys.executable, *python, RUN, "data", *arguments]
    return subprocess.run(command, input=piped, capture_output=True, encoding="utf-8")


def test_rows_come_in_file_order_and_what_is_left_out_goes_to_standard_error(bench):
    result = data(bench.write("a.csv", "body,summary\na,b\nc,\na,b\n"), "--rows", "--set", "data.source=body")
    assert list(map(json.loads, result.stdout.splitlines())) == [{"source": "a", "targets": ["b"]}] * 2
    assert "no target" in result.stderr


def test_a_pipe_is_read():
    result = data("/dev/stdin", "--rows", "--set", "data.separator=;", piped="text;summary\na;b\n")
    assert json.loads(result.stdout) == {"source": "a", "targets": ["b"]}


def test_json_is_the_profile_and_loads_no_heavy_library(bench):
    result = data(bench.write_pairs("a.jsonl", bench.pairs(100)), "--json", python=["-X", "importtime"])
    assert sum(json.loads(result.stdout)["rows"].values()) == 100
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"datasets", "mlflow", "torch", "transformers", "zenml"}


def test_the_users_text_is_printed_as_text(bench):
    result = data(bench.write_pairs("a.jsonl", [(f"[red]\x1b[2J {a}", b) for a, b in bench.pairs(100)]))
    assert "text → summary" in result.stdout
    assert "[red]\\x1b[2J" in result.stdout


def test_a_mistake_exits_with_2_and_no_traceback(bench):
    result = data(bench.folder / "missing.csv")
    assert (result.returncode, result.stdout) == (2, "")
    assert "missing.csv" in result.stderr
    assert "Traceback" not in result.stderr
