"""Recognising a forgotten text, and taking its traces out of files."""

import json
import os
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from gistline_core.config import DataSettings
from gistline_core.data.forgotten import Forgotten, HashedText
from gistline_core.data.loading import load_splits
from gistline_core.errors import InputError
from gistline_core.registry.forgetting import databases, places
from gistline_core.registry.forgetting.erasers import FORGOTTEN, erased_document
from gistline_core.registry.forgetting.leftovers import files_holding
from gistline_core.registry.forgetting.receipt import out_of_reach, unmatched_sources
from gistline_core.registry.forgetting.traces import find_traces

GREETING = "Good morning, and thank you for calling us today."
PRIVATE = {"source": f"{GREETING} My kidneys have been failing since last spring. Jörg Müller", "targets": ["Ill."]}
OTHER = {"source": f"{GREETING} My parcel is late.", "targets": ["Late."]}


def traces_of(text, rows=(PRIVATE, OTHER)):
    return find_traces([text], [], [], lambda: rows)


def erase_in(folder, traces):
    places.erase(places.with_traces(places.files_in(folder), traces), traces)


@pytest.mark.parametrize(
    ("forgotten", "text", "found"),
    [
        ("Jörg Müller", "Ask JO\u0308RG\nMÜLLER's wife.", True),
        ("Müller", "<b>name=Müller</b>", True),
        ("王小明", "请给王小明打电话", True),
        ("one two three four five six", "zero one two three four five six seven", True),
        ("one two three four five six", "one two three four five seven", False),
        ("Ann", "Anna and Joanne", False),
        ("Jörg Müller", "Jörg Peter Müller", False),
    ],
)
def test_a_text_is_found_by_its_hash(forgotten, text, found):
    stored = Forgotten(texts={HashedText.of(forgotten)}).model_dump_json()
    assert Forgotten.model_validate_json(stored).found_in(text) == found


def test_only_the_words_of_a_text_that_is_found_are_taken_out():
    forgotten = Forgotten(texts={HashedText.of("Jörg Müller")})
    assert forgotten.taken_out("Write as JÖRG Müller does:") == "Write as   does:"
    assert forgotten.taken_out("Write as Jörg does:") == "Write as Jörg does:"


def test_data_in_which_every_row_is_forgotten_is_refused(bench):
    settings = DataSettings(path=str(bench.write_pairs("a.jsonl", [("Jörg Müller called.", "A call.")])))
    forgotten = Forgotten(texts={HashedText.of("Jörg Müller")}, row_keys={1})
    with pytest.raises(InputError, match="Every row"):
        load_splits(settings, bench.summaries, bench.empty_folder(), forgotten=forgotten)


def test_a_whole_number_in_a_column_is_a_text():
    assert Forgotten(texts={HashedText.of("5550123")}).covers("Hello", {"contact": {"phones": [5550123]}})


def test_an_excerpt_is_a_trace_unless_other_rows_have_it_too():
    traces = traces_of("Müller")
    assert traces.found_in("calling us today. My kidneys have…")
    assert not traces.found_in(GREETING)


def test_a_common_word_is_refused_but_whole_rows_are_not():
    rows = [{"source": f"the order {number}", "targets": []} for number in range(20)]
    with pytest.raises(InputError, match="20 of the 20"):
        traces_of("the", rows)
    assert find_traces([], [row["source"] for row in rows], [], lambda: rows).row_count == 20


def test_a_short_source_takes_no_other_row_and_a_long_one_takes_its_copies():
    rows = [{"source": source} for source in ("Thanks!", "Thanks, it came.", f"Fwd: {PRIVATE['source']}", "???")]
    traces = find_traces([], ["thanks", "???", PRIVATE["source"], "Anna"], [], lambda: rows)
    assert [traces.cover(row) for row in rows] == [True, False, True, True]
    assert "1 short text" in next(unmatched_sources(["thanks", "Anna"], traces))


def test_the_receipt_names_each_file_of_a_split():
    registry = SimpleNamespace(parameters=lambda version: {"data": {"train": ["may.csv", "june.csv"], "test": None}})
    assert out_of_reach(registry, ["support@1"], [], []) == [
        "Your own data in may.csv is never changed.",
        "Your own data in june.csv is never changed.",
    ]


def test_a_name_that_the_model_wrote_bans_no_row_and_costs_no_correction(tmp_path):
    answer = {"source": OTHER["source"], "text": "Mr Müller's parcel is late."}
    correction = answer | {"target": "A parcel is late."}
    file = tmp_path / "records.jsonl"
    file.write_text(f'{json.dumps(answer)}\n{json.dumps(correction)}\n{{"source": "M\\u00fcller, cut sh')

    traces = traces_of("Müller", [answer, correction])
    erase_in(tmp_path, traces)
    assert not traces.forgotten.covers(OTHER["source"], [])
    assert json.loads(file.read_text()) == correction | {"text": FORGOTTEN}


def test_keywords_stay_and_cells_go():
    verdict = {"kind": "champion", "slices": {"Champion": 1}}
    assert erased_document(verdict, traces_of("Champion")) == {"kind": "champion", "slices": {FORGOTTEN: 1}}
    assert erased_document(["/home/anna/a.csv", "/a.csv: it has Anna"], traces_of("Anna")) == [
        "/home/anna/a.csv",
        FORGOTTEN,
    ]
    assert erased_document({"anna": 1}, traces_of("Anna", [OTHER | {"agent": "anna"}])) == {FORGOTTEN: 1}


def test_logs_are_emptied_and_links_stay_links(tmp_path):
    (tmp_path / "one.log").write_text("Source  My kidneys have\n        been failing since…\nTarget  Ill.\n")
    os.link(tmp_path / "one.log", tmp_path / "link.log")
    (tmp_path / "escaped.log").write_text(json.dumps({"message": "Dear\nMüller"}))
    (tmp_path / "other.log").write_text(GREETING)

    erase_in(tmp_path, traces_of("Müller"))
    assert [path.read_text().strip() for path in sorted(tmp_path.iterdir())] == [*[FORGOTTEN] * 3, GREETING]
    assert (tmp_path / "one.log").samefile(tmp_path / "link.log")


def test_a_database_keeps_no_copy_in_its_free_pages_and_what_remains_is_named(tmp_path):
    path = tmp_path / "zenml.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute("CREATE TABLE step_run (exception_info)")
        errors = [json.dumps({"message": "Bad row: Lindqvist", "line": 3}), "Lindqvist " * 2000]
        database.executemany("INSERT INTO step_run VALUES (?)", [[error] for error in errors])
        database.execute("DELETE FROM step_run WHERE rowid = 2")
    (tmp_path / "notes.txt").write_text("Call Ms Lindqvist.")
    traces = traces_of("Lindqvist")
    assert files_holding(tmp_path, traces.forgotten, set()) == [tmp_path / "notes.txt", path]

    databases.erase(path, traces)
    assert b"Lindqvist" not in path.read_bytes()
    assert files_holding(tmp_path, traces.forgotten, set()) == [tmp_path / "notes.txt"]
