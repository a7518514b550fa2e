import pytest

from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.data.readers.file_names import split_named
from gistline_core.errors import InputError


def fill(bench, *names):
    """Each file gets one row, whose source is the file's name."""
    for name in names:
        bench.write_pairs(name, [(name, "gist")])
    return bench.folder


def rows_to_test(bench, path, **settings):
    splits, _ = load_splits(DataSettings(path=str(path), **settings), bench.summaries, bench.empty_folder(), True)
    return splits["test"].table()["source"].to_pylist()


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("News-TrainingSet.csv", "train"),
        ("news_DEV2.tsv.gz", "validation"),
        ("val/data-00000-of-00001.arrow", "validation"),
        ("train/testset.jsonl", "test"),
        ("latest_contest_values.csv", None),
        ("train_and_test.csv", None),
    ],
)
def test_names_say_their_split(name, split):
    assert split_named(name) == split


def test_a_folder_is_matched_by_name_with_shards_joined(bench):
    shards = ["data/train-00000-of-00002.jsonl", "data/train-00001-of-00002.jsonl"]
    folder = fill(bench, *shards, "dev.jsonl", "test.jsonl", "extra.jsonl", "._test.jsonl", "README.txt")
    assert bench.split(folder) == {"train": shards, "validation": ["dev.jsonl"], "test": ["test.jsonl"]}
    assert bench.profile.warnings[:-1] == [f"{folder}: not used: extra.jsonl."]


def test_rival_files_are_listed_and_a_key_settles_it(bench):
    folder = fill(bench, "train.jsonl", "dev.jsonl", "val.jsonl", "test.jsonl")
    with pytest.raises(InputError, match=r"(?s)dev\.jsonl\s+val\.jsonl.*data\.validation"):
        bench.split(folder)
    assert bench.split(folder, validation="val.jsonl")["validation"] == ["val.jsonl"]
    assert rows_to_test(bench, folder) == ["test.jsonl"]


def test_files_without_split_names_need_a_choice(bench):
    with pytest.raises(InputError, match=r"(?s)a\.jsonl\s+b\.jsonl.*data\.train"):
        bench.split(fill(bench, "a.jsonl", "b.jsonl"))


def test_a_lone_file_is_unsplit_whatever_its_name(bench):
    path = bench.write_pairs("test.jsonl", bench.pairs(100))
    assert bench.split(path) == bench.split(bench.folder)
    assert bench.profile.hashed_splits == ["validation", "test"]
    assert len(rows_to_test(bench, path)) == 100


def test_a_lone_file_beside_a_given_test_file_is_the_training_data(bench):
    path = bench.write_pairs("all.jsonl", bench.pairs(100))
    test = str(fill(bench, "held.jsonl") / "held.jsonl")
    splits = bench.split(path, test=test)
    assert (len(splits["train"] + splits["validation"]), splits["test"]) == (100, ["held.jsonl"])
    assert bench.split(None, train=str(path), test=test) == bench.split(bench.folder, test=test) == splits


def test_a_needed_split_that_is_missing_is_named(bench):
    with pytest.raises(InputError, match="no train split"):
        bench.split(fill(bench, "a/dev.jsonl", "a/test.jsonl") / "a")
    with pytest.raises(InputError, match="no test split"):
        rows_to_test(bench, fill(bench, "b/dev.jsonl", "b/train.jsonl") / "b")
    with pytest.raises(InputError, match=r"data\.test: there is no file"):
        bench.split(bench.folder / "b", test="typo.jsonl")


@pytest.mark.parametrize("path", ["", "train", "train.en", "train.de"])
def test_aligned_files_are_found_from_their_folder_their_stem_or_either_one(bench, path):
    bench.write("train.en", "zero\n\none\n\n")
    bench.write("train.de", "null\nzwei\neins")
    assert bench.read(bench.folder / path, source="en", target="de") == [("zero", "null"), ("one", "eins")]
    assert bench.left_out() == {"no source": [2], "empty row": [4]}


def test_aligned_files_need_their_languages_and_equal_lengths(bench):
    bench.write("train.en", "a\nb\n")
    bench.write("train.de", "a\n")
    with pytest.raises(InputError, match=r"data\.source=en"):
        bench.read(bench.folder)
    with pytest.raises(InputError, match=r"train\.en has 2 and .*train\.de has 1"):
        bench.read(bench.folder, source="en", target="de")


def test_no_data_means_the_sample(bench):
    assert all(bench.split(None, source="dialogue").values())
    assert bench.profile.warnings == []
