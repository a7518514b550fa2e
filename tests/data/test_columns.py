from dataclasses import replace
from pathlib import Path

import pytest

from gistline_core.config import DataSettings
from gistline_core.errors import InputError
from gistline_core.scoring.output_files import read_column


def read_texts(path, column=None):
    return [row.targets or [""] for row in read_column(path, "target", DataSettings(target=column))]


@pytest.mark.parametrize("header", ["article,highlights", " Source ,TARGET", "article,summary"])
def test_usual_names_are_found(bench, header):
    assert bench.read(bench.write("a.csv", f"id,{header}\n1,a,b\n")) == [("a", "b")]
    assert bench.profile.files[0].columns == header.replace(",", " → ")


def test_unknown_names_stop_with_a_sample_of_each(bench):
    path = bench.write("a.csv", "body,gist,other gist\nLong text,Short,Brief\n")
    with pytest.raises(InputError, match=r"(?s)'body': 'Long text'.*'gist': 'Short'.*data\.source"):
        bench.read(path)
    with pytest.raises(InputError, match=r"(?s)which column is the source.*Name it with --set data\.source=NAME\.$"):
        bench.read(path, target="gist")
    with pytest.raises(InputError, match=r"data\.target='gits'"):
        bench.read(path, source="body", target="gits")
    with pytest.raises(InputError, match="both the source and a target"):
        bench.read(path, source="body", target="body")
    assert bench.read(path, source="Body", target=["gist", "other_gist"]) == [("Long text", "Short", "Brief")]


def test_unknown_names_are_shown_whatever_the_separator(bench):
    with pytest.raises(InputError, match="'body': 'a, b'"):
        bench.read(bench.write("a.csv", "body;gist\na, b;c\nd;e, f\n"))


def test_nested_fields_are_used_only_when_named(bench):
    path = bench.write("a.jsonl", '{"meta": {"source": "web", "target": "all"}, "body": "a"}')
    with pytest.raises(InputError, match="cannot tell"):
        bench.read(path)
    assert bench.read(path, source="body", target="meta.target") == [("a", "all")]


def test_a_second_fitting_choice_is_reported(bench):
    assert bench.read(bench.write("a.csv", "text,article,highlights\na,b,c\n")) == [("b", "c")]
    assert "text → highlights would also fit" in bench.profile.warnings[0]


def test_a_translation_mapping_needs_its_languages(bench):
    path = bench.write("a.jsonl", '{"translation": {"de": "null", "en": "zero"}}')
    with pytest.raises(InputError, match="a language: de, en"):
        bench.read(path)
    assert bench.read(path, source="en", target="de") == [("zero", "null")]


def test_a_task_without_targets_takes_lines_or_the_only_column(bench):
    assert bench.read(bench.write("a.txt", " a, b\n\nc\n"), bench.plain_text) == [(" a, b",), ("c",)]
    assert bench.left_out() == {"empty row": [2]}
    assert bench.read(bench.write("a.csv", "review\na; b\nc\n"), bench.plain_text) == [("a; b",), ("c",)]


def test_swapped_columns_are_reported(bench):
    bench.split(bench.write_pairs("a.jsonl", [(b, a) for a, b in bench.pairs(100)]))
    assert "probably swapped" in bench.profile.warnings[0]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("out.de", "a\u2028b\r\n\r\nc\rd\n", [["a\u2028b"], [""], ["c\rd"]]),
        ("a.csv", "id,Reference\n1,a\n2,\n,\n", [["a"], [""], [""]]),
        ("a.csv", "only\na\n\nb\n", [["a"], [""], ["b"]]),
        ("a.jsonl", '{"reference": ["a", "b"]}\n{"reference": []}\n{}', [["a", "b"], [""], [""]]),
        ("a.json", '["a", null]', [["a"], [""]]),
        ("a.txt", "", []),
    ],
)
def test_texts_for_scoring_keep_every_row(bench, name, content, texts):
    assert read_texts(str(bench.write(name, content))) == texts


def test_texts_for_scoring_need_a_clear_column(bench):
    path = str(bench.write("a.csv", "one,two\na,b\n"))
    assert read_texts(path, column="two") == [["b"]]
    with pytest.raises(InputError, match="cannot tell which column"):
        read_texts(path)
    with pytest.raises(InputError, match="does not exist"):
        read_texts(path + "*")


def test_a_publishers_name_is_not_taken_for_the_text(cli):
    Path("news.csv").write_text(
        "source,content,summary\nValley Post,The pump in the north hall failed on Monday at noon.,It failed.\n"
    )
    assert "--set data.source=content" in cli("data", "news.csv", "--rows").refusal
    assert "north hall" in cli("data", "news.csv", "--rows", "--set", "data.source=content").out


def test_a_column_of_printed_lists_is_read_as_lists(bench):
    path = bench.write("a.csv", """source,target\n"['One.'\n ""It's two.""]","['a', 'b\\nc']"\n""")
    assert bench.read(path) == [("One. It's two.", "a", "b\nc")]
    assert bench.read(path, printed_lists=False)[0][1] == "['a', 'b\\nc']"


def test_a_list_printed_as_json_keeps_its_emoji(bench):
    path = bench.write("a.csv", 'text,summary\na,"[""\\ud83d\\ude00 and\\/or""]"\n')
    assert bench.read(path) == [("a", "😀 and/or")]


def test_a_lone_printed_list_among_prose_is_text(bench):
    assert bench.read(bench.write("a.csv", "text,summary\n['x'],a\nb,c\nd,e\n"))[0] == ("['x']", "a")


@pytest.mark.parametrize("title", ["Late parcel", "A parcel for a wedding is two weeks late"])
def test_a_title_is_not_taken_for_the_text(bench, title):
    body = "My parcel is two weeks late and I need it by Friday. " * 3
    path = bench.write("a.csv", f"text,body,summary\n{title},{body},The customer needs a late parcel by Friday.\n")
    spec = replace(bench.summaries, sources_are_long=True)
    with pytest.raises(InputError, match=r"--set data\.source=body"):
        bench.read(path, spec)
    assert bench.read(path, spec, source="text")[0][0] == title


def test_a_named_source_takes_all_columns_of_its_name(bench):
    path = bench.write("a.csv", "Summary,Description,Comment,Comment\ns,d,one,two\nt,e,,three\n")
    assert bench.read(path, source=["Description", "comment"]) == [("d\none\ntwo", "s"), ("e\nthree", "t")]
    assert bench.read(path, source="Comment (column 4)") == [("two", "s"), ("three", "t")]
