"""A column that names splits decides them."""

import pytest

from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.errors import InputError


def table(bench, labels, column="split"):
    rows = (f"{label},{text},{gist}\n" for label, (text, gist) in zip(labels, bench.pairs(len(labels)), strict=True))
    return bench.write("a.csv", f"{column},text,summary\n" + "".join(rows))


@pytest.mark.parametrize("column", ["split", "Data Split", "set"])
def test_the_column_gives_the_splits(bench, column):
    texts = [text for text, _ in bench.pairs(5)]
    splits = bench.split(table(bench, ["train", "TEST", "dev", "", "training"], column))
    assert splits == {"train": [texts[0], *texts[3:]], "validation": [texts[2]], "test": [texts[1]]}
    assert bench.profile.hashed_splits == []


def test_a_split_that_the_column_lacks_is_held_out(bench):
    splits = bench.split(table(bench, ["train"] * 300 + ["test"] * 2))
    assert len(splits["test"]) == 2
    assert bench.profile.hashed_splits == ["validation"]


@pytest.mark.parametrize("labels", [["test"], ["dev", "prod"], ["1", "2"]])
def test_a_column_that_tells_no_splits_apart_is_ignored(bench, labels):
    bench.split(table(bench, labels * 100))
    assert bench.profile.hashed_splits == ["validation", "test"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["train", "test", "holdout"], "line 4: 'split' names splits"), (["dev", "test"], "no row is marked as train")],
)
def test_an_unclear_column_is_refused(bench, labels, message):
    with pytest.raises(InputError, match=message):
        bench.split(table(bench, labels))


def test_a_test_file_comes_before_the_column(bench):
    test_file = bench.write_pairs("held.jsonl", [("held", "out")])
    assert bench.split(table(bench, ["train", "test", "dev"]), test=str(test_file))["test"] == ["held"]


def test_evaluation_takes_only_the_rows_marked_as_test(bench):
    settings = DataSettings(path=str(table(bench, ["train", "test", "dev", ""])))
    _, profile = load_splits(settings, bench.summaries, bench.empty_folder(), test_only=True)
    assert profile.rows == {"test": 1}
