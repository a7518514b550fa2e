"""A folder of documents gives each pair once, whatever its links, its depth and its names."""

import json
import os

import pytest

from gistline.launch.run import check_data
from gistline_core.config import load_config
from gistline_core.data.rows import columns_of
from gistline_core.errors import InputError


def fill(bench, *names):
    """Writes a pair of documents for each name into the folder `d`, and returns the rows that they make."""
    rows = [(f"text {number}", f"gist {number}") for number in range(len(names))]
    for name, (text, summary) in zip(names, rows, strict=True):
        bench.write(f"d/articles/{name}", text)
        bench.write(f"d/summaries/{name}", summary)
    return rows


@pytest.mark.parametrize(
    "links", [{"current": "."}, {"articles/up": "..", "summaries/up": "..", "out": ".."}, {"article": "articles"}]
)
def test_links_add_no_rows(bench, links):
    rows = fill(bench, "1.txt", "2.txt")
    for name, destination in links.items():
        (bench.folder / "d" / name).symlink_to(destination)
    assert bench.read(bench.folder / "d") == rows


def test_a_recursive_glob_takes_each_file_once(bench):
    bench.write_pairs("d/deep/a.jsonl", [("a", "b")])
    for name in ("d/one", "d/deep/two"):
        (bench.folder / name).symlink_to(".")
    assert bench.read(bench.folder / "d/**/*.jsonl") == [("a", "b")]


@pytest.mark.parametrize(
    "name", ["a/b/c/d/e/f/g/h/1.txt", "Mr.Smith.txt", "Mr.Smith", "Executive summary.txt", "notice.txt"]
)
def test_no_pair_is_lost_for_its_name(bench, name):
    rows = fill(bench, "Mr.Jones.txt", name)
    assert sorted(bench.read(bench.folder / "d")) == rows


@pytest.mark.parametrize("metadata", [{"source": "web", "summary": "Our data"}, [{"id": 1}, {"id": 2}], [1]])
def test_metadata_beside_the_documents_is_not_the_data(bench, metadata):
    rows = fill(bench, "1.txt", "2.txt")
    bench.write("d/metadata.json", json.dumps(metadata))
    assert bench.read(bench.folder / "d") == rows


def test_a_table_with_the_columns_comes_before_the_documents(bench):
    fill(bench, "1.txt", "2.txt")
    bench.write_pairs("d/all.jsonl", [("a", "b"), ("c", "d")])
    assert bench.read(bench.folder / "d") == [("a", "b"), ("c", "d")]


def test_names_that_are_not_utf_8_can_be_stored(bench):
    name = os.fsdecode(b"caf\xe9")
    fill(bench, *(f"{name}{number}.txt" for number in range(100)))
    bench.write(f"d/articles/{name}.txt", "Alone.")
    bench.split(bench.folder / "d")
    assert "caf\\\\udce9.txt has no partner" in bench.profile.model_dump_json()
    assert columns_of(next(iter(bench.splits.with_columns("test"))))["id"].startswith("caf\\udce9")


def test_a_run_refuses_a_path_that_it_cannot_store(bench):
    path = bench.write_pairs(os.fsdecode(b"caf\xe9.jsonl"), [("a", "b")])
    with pytest.raises(InputError, match="not UTF-8"):
        check_data("summarize", load_config(flags={"data.path": str(path)}))
