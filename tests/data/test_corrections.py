"""Corrections are trained on, and are never references."""

import pytest

from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.errors import InputError


@pytest.fixture
def given(bench):
    """The pairs of three splits, which are written into the folder `data`."""
    pairs = {split: bench.pairs(20, seed, words=100) for seed, split in enumerate(("train", "validation", "test"))}
    for split, rows in pairs.items():
        bench.write_pairs(f"data/{split}.jsonl", rows)
    return pairs


def corrected(bench, fixes, **settings):
    """The pairs of each split of the folder `data`, with these corrections."""
    bench.split(bench.folder / "data", corrections=str(bench.write_pairs("fixes.jsonl", fixes)), **settings)
    return {split: [(row["source"], *row["targets"]) for row in bench.splits[split]] for split in bench.profile.rows}


@pytest.mark.parametrize(
    ("source", "other"),
    [
        ("The balance is 50 euros.", "The balance is -50 euros."),
        ("You are coming.", "You are coming?"),
        ("It weighs 1.500 kg", "It weighs 1,500 kg"),
        ("It gives 5 mW", "It gives 5 MW"),
        ("It is 102", "It is 10²"),
    ],
)
def test_a_correction_changes_only_the_row_with_its_source(bench, source, other):
    fixes = bench.write_pairs("fixes.jsonl", [(source, "mended")])
    path = bench.write_pairs("data.jsonl", [(other, "right"), (source, "wrong")])
    assert bench.read(path, corrections=str(fixes)) == [(other, "right"), (source, "mended")]


def test_a_source_that_differs_in_a_mark_is_a_new_row_and_one_that_differs_in_form_is_not(bench):
    fixes = bench.write_pairs("fixes.jsonl", [("50 euros", "new"), ("Cafe\u0301\r\n au lait ", "mended")])
    path = bench.write_pairs("data.jsonl", [("-50 euros", "right"), ("café au lait", "wrong")])
    rows = bench.read(path, corrections=str(fixes))
    assert rows == [("-50 euros", "right"), ("café au lait", "mended"), ("50 euros", "new")]


def test_every_new_correction_is_trained_on_and_the_given_splits_stay(bench, given):
    fixes = bench.pairs(60, seed=7)
    assert corrected(bench, fixes) == given | {"train": given["train"] + fixes}
    assert bench.profile.warnings == []


@pytest.mark.parametrize("split", ["validation", "test"])
def test_a_corrected_held_out_row_moves_to_training(bench, given, split):
    fix = (given[split][0][0], "the model's own words")
    assert corrected(bench, [fix]) == given | {"train": [*given["train"], fix], split: given[split][1:]}
    assert f"Corrections take 1 of the 20 {split} rows into training" in bench.profile.warnings[0]


@pytest.mark.parametrize("ending", ["?", " Thanks."])
def test_a_near_copy_of_a_test_row_is_learnt_and_that_row_is_not_scored(bench, given, ending):
    twin = given["test"][0]
    fix = (twin[0] + ending, "mended")
    assert corrected(bench, [fix]) == given | {"train": [*given["train"], fix, twin], "test": given["test"][1:]}


def test_a_cap_drops_no_correction(bench, given):
    fixes = [(given["train"][0][0], "mended"), *bench.pairs(4, seed=7)]
    train = corrected(bench, fixes, max_train_rows=8)["train"]
    assert len(train) == 8
    assert set(fixes) < set(train)

    assert corrected(bench, fixes, max_train_rows=2)["train"] == fixes
    assert "Corrections fill data.max_train_rows" in bench.profile.warnings[0]


def test_a_validation_split_that_is_all_corrected_is_replaced_by_uncorrected_rows(bench, given):
    fixes = [(source, "mended") for source, _ in given["validation"] + given["train"][:10]]
    splits = corrected(bench, fixes)
    assert set(fixes) < set(splits["train"])
    assert set() < set(splits["validation"]) < set(given["train"][10:])


def test_a_test_split_that_is_all_corrected_is_refused(bench, given):
    with pytest.raises(InputError, match=r"(?s)Every test row has been corrected.*data\.test=FILE"):
        corrected(bench, [(source, "mended") for source, _ in given["test"]])


def test_an_evaluation_keeps_its_own_references(bench, given):
    fixes = bench.write_pairs("fixes.jsonl", [(given["test"][0][0], "flattering"), *bench.pairs(60, seed=7)])
    settings = DataSettings(path=str(bench.folder / "data"), corrections=str(fixes))
    splits, profile = load_splits(settings, bench.summaries, bench.empty_folder(), test_only=True)
    assert [(row["source"], *row["targets"]) for row in splits["test"]] == given["test"]
    assert "data.corrections is not used" in profile.warnings[0]
