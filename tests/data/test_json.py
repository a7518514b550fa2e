import json
import tracemalloc

import pytest

from gistline_core.config import DataSettings
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats import json_records
from gistline_core.errors import InputError

RECORDS = [{"text": "11", "summary": "true"}, {"text": "2024-01-02", "summary": "null"}]
ROWS = [tuple(record.values()) for record in RECORDS]
LAYOUTS = {
    "list": json.dumps(RECORDS, indent=2),
    "under a key": json.dumps({"source": "web", "target": "all", "by": [{"name": "x"}], "data": RECORDS}),
    "keyed by id": json.dumps(dict(enumerate(RECORDS))),
    "repeated id": '{{"a": {}, "a": {}}}'.format(*map(json.dumps, RECORDS)),
    "lines": "\n\n".join(map(json.dumps, RECORDS)),
    "indented lines": ",\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "concatenated": "".join(map(json.dumps, RECORDS)),
    "joined files": "".join(f"\ufeff{json.dumps([record])}\r\n" for record in RECORDS),
    "a comma after the last": json.dumps({"data": RECORDS}, indent=1).replace("}\n ]", "},\n ]"),
    "columns": json.dumps({"text": ["11", "2024-01-02"], "summary": ["true", "null"]}),
    "indexed columns": json.dumps({"text": {7: "11", 3: "2024-01-02"}, "summary": {7: "true", 3: "null"}}),
}


@pytest.mark.parametrize("buffer", [1, 7, 2**20])
@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_give_the_same_rows_wherever_the_buffer_ends(bench, monkeypatch, content, buffer):
    monkeypatch.setattr(json_records, "BLOCK_CHARACTERS", buffer)
    assert bench.read(bench.write("a.json", content)) == ROWS


def test_numbers_keep_their_spelling(bench):
    path = bench.write("a.jsonl", '{"text": 1.10, "summary": 11}\n{"text": 1e3, "summary": true}')
    assert bench.read(path) == [("1.10", "11"), ("1e3", "true")]


def test_lists_are_joined_as_a_source_and_are_references_as_a_target(bench):
    path = bench.write("a.json", '[{"source": ["One.", "Two."], "target": ["a", "b"]}]')
    assert bench.read(path) == [("One. Two.", "a", "b")]


def test_unusable_records_are_counted(bench):
    lines = ['{"text": "a", "summary": "b"}', '{"text": "a", "summary": NaN}', "", "null"]
    lines += ['{"text": "\\ud83d", "summary": "b"}', '{"summary": "b"}', '{"Text": "c", "Summary": "d"}']
    assert bench.read(bench.write("a.jsonl", "\n".join(lines))) == [("a", "b"), ("c", "d")]
    assert bench.left_out() == {"no target": [2], "empty row": [4], "broken Unicode": [5], "no source": [6]}


@pytest.mark.parametrize(
    "content",
    [
        '[\n{"text": "a",\n"summary": "b"},\n{"text": "c"}]',
        '{"note": "[,:",\n"data": [{"text": "a", "summary": "b"},\n\n{"text": "c"}]}',
        '{"x":\n{"text": "a", "summary": "b"},\n"y":\n{"text": "c"}}',
        '{\n"text": [\n"a",\n"c"], "summary": ["b", null]}',
        '{\n"text": {\n"7": "a",\n"3": "c"}, "summary": {"3": null, "7": "b"}}',
        '{\r"text": "a", "summary": "b"\r}\r{\r"text": "c"}',
    ],
)
def test_a_record_of_a_document_is_reported_by_its_line(bench, content):
    assert bench.read(bench.write("a.json", content)) == [("a", "b")]
    assert bench.left_out() == {"no target": [4]}


@pytest.mark.parametrize("indent", [None, 1])
def test_a_run_of_records_streams_beyond_the_limit_for_a_document(bench, monkeypatch, indent):
    monkeypatch.setattr(json_records, "BLOCK_CHARACTERS", 2**16)
    monkeypatch.setattr(json_records, "MAX_DOCUMENT_CHARACTERS", 2**20)
    content = (json.dumps({"text": "word " * 1000, "summary": "b"}, indent=indent) + "\n") * 2000
    file = DataFile("a.json", bench.write("a.json", content), DataSettings())
    tracemalloc.start()
    try:
        assert sum(1 for _ in json_records.read_document(file)) == 2000
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < len(content) / 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a", "summary": "b"}\n{"text": "a\n{}', "line 2: not valid JSON"),
        ('[{"text": "a", "summary": "b"}', "ends too early"),
        ('[{"text": "a", "text": "b"}]', "'text' appears twice"),
        ('[{"text": [{"says": "a"}], "summary": "b"}]', "line 1: 'text' holds records"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "several lists of records: 'train', 'test'"),
        ("[1, 2]", "expected a record"),
        ('{"text": "a", "summary": "b"}\n{"text": "a",\n{"text": "b"}', "line 2: not valid JSON.* on line 3"),
        ('[\n{"text": "a"},\n{"text": b}\n]', "not valid JSON.* on line 3"),
        ('{"data": [\n{"text": "a"},\n{"more": {"a": 1, "a": 2}}]}', "line 3: .*'a' appears twice"),
        ('{"text": ["a"], "text": ["b"], "summary": ["c"]}', "'text' appears twice"),
    ],
)
def test_faults_are_refused_with_their_cause(bench, content, message):
    with pytest.raises(InputError, match=message):
        bench.read(bench.write("a.json", content))


@pytest.mark.parametrize(
    "settings",
    [
        {"source": "train.thread.content", "target": "train.summary.content"},
        {"source": "data.train.thread.content", "target": "data.train.summary.content"},
        {"field": "data.train", "source": "thread.content", "target": "summary.content"},
    ],
)
def test_each_item_of_a_nested_list_is_a_row(bench, settings):
    items = [{"thread": {"content": text}, "summary": {"content": summary}} for text, summary in ROWS]
    path = bench.write("a.json", json.dumps({"data": {"train": items, "test": items[:1]}}))
    assert bench.read(path, **settings) == ROWS


def test_items_of_lists_within_lists_keep_the_sources_around_them(bench):
    chapters = [{"title": title, "pairs": [{"en": "a", "de": "b"}, {"en": "c", "de": "d"}]} for title in "XY"]
    path = bench.write("a.jsonl", json.dumps({"chapters": chapters}))
    rows = bench.read(path, source=["chapters.title", "en"], target="de")
    assert rows == [("X\na", "b"), ("X\nc", "d"), ("Y\na", "b"), ("Y\nc", "d")]
