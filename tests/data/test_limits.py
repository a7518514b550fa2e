import gzip
import json

import pytest

from gistline_core.data.readers import datafile, limits
from gistline_core.data.readers.formats import json_records
from gistline_core.errors import InputError
from gistline_core.inference.records import MAX_CELL_CHARACTERS

HUGE = "x" * (MAX_CELL_CHARACTERS + 1)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_huge_cell_is_refused(bench, name):
    content = f"text,summary\n{HUGE},b" if name == "a.csv" else json.dumps({"text": HUGE, "summary": "b"})
    with pytest.raises(InputError, match=r"line \d: .*limit .*10,000,000"):
        bench.read(bench.write(name, content))


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_a_huge_row_is_refused(bench, monkeypatch, name):
    monkeypatch.setattr(datafile, "MAX_ROW_CHARACTERS", 100)
    monkeypatch.setattr(json_records, "MAX_ROW_CHARACTERS", 100)
    with pytest.raises(InputError, match="line 2: the row is longer"):
        bench.read(bench.write(name, f'"a"\n"{"x" * 1000}"'), bench.plain_text)


@pytest.mark.parametrize("content", [json.dumps(["a"] * 500), json.dumps(["a"] * 500, indent=1), '"' + "x" * 2000])
def test_a_huge_or_endless_json_document_is_refused(bench, monkeypatch, content):
    monkeypatch.setattr(json_records, "MAX_DOCUMENT_CHARACTERS", 1000)
    with pytest.raises(InputError, match=r"(?s)line 1: .*limit of 1,000 characters.*JSON Lines"):
        bench.read(bench.write("a.json", content), bench.plain_text)


@pytest.mark.parametrize("depth", [limits.MAX_NESTING, 100_000])
def test_deep_nesting_is_refused(bench, depth):
    path = bench.write("a.jsonl", f'{{"text": "a", "summary": "b", "more": {"[" * depth}{"]" * depth}}}')
    with pytest.raises(InputError, match="nested deeper"):
        bench.read(path)


def test_a_file_that_unpacks_enormously_is_refused(bench, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to over 1 MiB"):
        bench.read(bench.write("a.csv.gz", gzip.compress(b"a,b\n" * 2**20)))


def test_a_pickle_is_never_opened(bench):
    with pytest.raises(InputError, match=r"does not read \.pkl"):
        bench.read(bench.write("a.pkl", b"\x80\x04N."), bench.plain_text)
