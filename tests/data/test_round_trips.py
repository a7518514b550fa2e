"""Any text comes back from any format as it went in."""

import csv
import gzip
import json

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

HEADER = ("text", "summary")
TRICKY = st.sampled_from([*'",;|\t\n\r \\\ufeff\u2028é猫😀', '""', "null", "NaN", "007", "1.10", "</s>"])
TEXTS = st.lists(TRICKY | st.characters(codec="utf-8"), min_size=1, max_size=6).map("".join).filter(str.strip)

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)


def tables(texts=TEXTS):
    return st.lists(st.tuples(texts, texts), min_size=1, max_size=4)


def records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def delimited(encoding="utf-8", **dialect):
    def write(path, rows):
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows([HEADER, *rows])

    return write


def json_lines(rows):
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records(rows)).encode()


WRITERS = {
    "a.csv": delimited(),
    "semicolons.csv": delimited("utf-16", delimiter=";"),
    "a.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "a.json": lambda path, rows: path.write_text(json.dumps({"rows": records(rows)})),
    "a.jsonl": lambda path, rows: path.write_bytes(json_lines(rows)),
    "a.jsonl.gz": lambda path, rows: path.write_bytes(gzip.compress(json_lines(rows))),
    "a.parquet": lambda path, rows: parquet.write_table(pa.Table.from_pylist(records(rows)), path),
}


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(rows=tables())
def test_tables(bench, name, rows):
    WRITERS[name](bench.folder / name, rows)
    assert bench.read(bench.folder / name) == rows


@seeded
@given(rows=tables())
def test_a_tsv_with_few_quotes_is_right_or_says_that_it_is_unsure(bench, rows):
    delimited(delimiter="\t")(bench.folder / "a.tsv", rows)
    assert bench.read(bench.folder / "a.tsv") == rows or "data.quoted" in bench.profile.warnings[0]


@seeded
@given(rows=tables(TEXTS.filter(lambda text: all(c.isprintable() or c in "\t\n" for c in text))))
def test_excel(bench, rows):
    workbook = openpyxl.Workbook()
    for row in [HEADER, *rows]:
        workbook.active.append(row)
        for cell in workbook.active[workbook.active.max_row]:
            cell.data_type = "s"  # Or a text that starts with = is saved as a formula.
    workbook.save(bench.folder / "a.xlsx")
    assert bench.read(bench.folder / "a.xlsx") == rows


@seeded
@given(rows=tables(TEXTS.filter(lambda text: "\n" not in text)))
def test_aligned_files(bench, rows):
    for ending, lines in zip(("source", "target"), zip(*rows, strict=True), strict=True):
        bench.write(f"a.{ending}", "".join(line + "\r\n" for line in lines).encode("utf-8-sig"))
    assert bench.read(bench.folder / "a.source") == rows
