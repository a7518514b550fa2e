import gzip

import pytest

from gistline_core.errors import InputError

CLEAN = 'text,summary\n"The café opens, at nine",Café\nzero,null\n007,N/A\n'
ROWS = [("The café opens, at nine", "Café"), ("zero", "null"), ("007", "N/A")]
PLAIN = "text{0}summary\nThe café opens, at nine{0}Café\nzero{0}null\n007{0}N/A\n"

EVERYDAY = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "title": "Export, March\n\n" + CLEAN,
    "padded names": CLEAN.replace("text,summary", " Text ,SUMMARY "),
    "spaces after separators": 'text, summary\n"The café opens, at nine", Café\nzero, "null"\n007, N/A',
    "semicolons": "sep=;\n" + PLAIN.format(";"),
    "tabs": PLAIN.format("\t"),
    "pipes": PLAIN.format("|"),
}


@pytest.mark.parametrize("content", EVERYDAY.values(), ids=EVERYDAY)
def test_everyday_forms_give_the_same_rows(bench, content):
    assert bench.read(bench.write("a.csv", content)) == ROWS


def test_rows_left_out_are_counted_with_their_lines(bench):
    path = bench.write("a.csv", 'Title\ntext,summary\n"two\nlines",b\n\nc,\n,d\ntext,summary\ne,f\n')
    assert bench.read(path) == [("two\nlines", "b"), ("e", "f")]
    assert bench.left_out() == {
        "above the header": [1],
        "empty row": [5],
        "no target": [6],
        "no source": [7],
        "repeats the header": [8],
    }
    assert "2 of 4 rows are incomplete" in bench.profile.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,summary\na,b\nc,d,e\n", "line 3: the header has 2 cells.* this row has 3"),
        ("text,summary\na,b\nc\n", "line 3: .* this row has 1"),
        ('text,summary\na,b\n"c,d\ne,f\n', "line 3: a cell opens with a quote"),
        ("text,summary,summary\na,b,c\n", "two columns are named 'summary'"),
        ("text,summary\n", "no rows"),
        ("", "no rows"),
        ("text,summary\na,\n", "no row has text"),
        ("text,summary\né,b\n".encode() + "é,d\n".encode("cp1252"), "line 3: .*not valid UTF-8"),
        (b"PK\x03\x04\x14\0\0\0\x08\0\xa1", "not text, but application/zip"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip data is damaged"),
    ],
)
def test_faults_are_refused_with_their_cause(bench, content, message):
    with pytest.raises(InputError, match=message):
        bench.read(bench.write("a.csv", content))


@pytest.mark.parametrize(
    "rows",
    [
        [('"It began', "a"), ("and went on", "b")],
        [('"It began', "a"), ('and ended"', "b")],
        [('"Go," she said', "a"), ('"Whole"', 'a 5" nail')],
    ],
)
def test_stray_quotes_in_a_tsv_are_text(bench, rows):
    content = "text\tsummary\n" + "".join(f"{a}\t{b}\n" for a, b in rows)
    assert bench.read(bench.write("a.tsv", content)) == rows


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        (['"Yes, sir"', "No"], ["Yes, sir", "No"]),
        (['"Yes"', '"No"'], ["Yes", "No"]),
        (['"A ""no"""', "Yes, sir"], ['A "no"', "Yes, sir"]),
        (['"Yes, sir"', "No, sir"], ['"Yes, sir"', "No, sir"]),
        (['"Yes"', "No"], ['"Yes"', "No"]),
    ],
)
def test_quotes_wrap_tsv_cells_only_where_a_program_would_put_them(bench, cells, texts):
    path = bench.write("a.tsv", "text\tsummary\n" + "".join(f"{cell}\tb\n" for cell in cells))
    assert bench.read(path) == [(text, "b") for text in texts]
    assert bench.read(path, quoted=False) == [(cell, "b") for cell in cells]


@pytest.mark.parametrize(("rows", "line"), [("a,b,\nc,d,e,\n", 3), ("c,d,e,\na,b,\n", 2)])
def test_an_extra_separator_in_some_rows_is_refused(bench, rows, line):
    with pytest.raises(InputError, match=f"line {line}: .* this row has 4"):
        bench.read(bench.write("a.csv", f"text,summary,note\n{rows}"))


def test_an_extra_separator_in_all_rows_is_fine(bench):
    assert bench.read(bench.write("a.csv", "text,summary\na,b,\n\nc,d,\n")) == [("a", "b"), ("c", "d")]


def test_a_table_without_a_header_needs_names(bench):
    path = bench.write("a.tsv", "Go home now.\tGeh heim.\nRun.\tLauf.\n")
    with pytest.raises(InputError, match=r"data\.columns"):
        bench.read(path)
    assert bench.read(path, columns=["source", "target"]) == [
        ("Go home now.", "Geh heim."),
        ("Run.", "Lauf."),
    ]


def test_a_long_cell_loads(bench):
    assert bench.read(bench.write("a.csv", f"text,summary\n{'x' * 200_000},b\n")) == [("x" * 200_000, "b")]
