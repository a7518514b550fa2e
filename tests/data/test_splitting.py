import random

import pytest

from gistline_core.data.profile import Profile
from gistline_core.data.rows import SCHEMA
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import InputError


def test_a_row_keeps_its_split_when_the_file_grows_or_is_reordered(bench):
    pairs = bench.pairs(2000, words=5)
    before = bench.split(bench.write_pairs("a.jsonl", pairs[:500]))
    after = bench.split(bench.write_pairs("b.jsonl", pairs[::-1]))
    assert all(set(before[split]) < set(after[split]) for split in before)
    assert [len(sources) for sources in after.values()] == pytest.approx([1600, 200, 200], abs=40)


def test_keys_ignore_form_and_never_change():
    assert source_key("“CAFE\u0301”,\u00a0 ＯＫ!\r\n") == source_key("café ok") == 0xE580CA0AD7B2ECE0
    assert len({source_key(text) for text in ("bàn", "bán", "?", "!", "2+2", "2=2")}) == 6


def test_the_same_rows_give_the_same_bytes_and_nothing_else(bench):
    pairs = bench.pairs(1500, words=5)
    csv = "text,summary\n\n" + "".join(f"{a},{b}\n" for a, b in pairs)
    written = []
    for path in (bench.write_pairs("a.jsonl", pairs), bench.write("b.csv", csv)):
        bench.split(path)
        written.append({file.name: file.read_bytes() for file in bench.splits.path.iterdir()})
    assert written[0] == written[1]
    assert {name.replace("_with_columns", "") for name in written[0]} == {
        "test.arrow",
        "train.arrow",
        "validation.arrow",
    }
    assert bench.splits["train"].table().schema == SCHEMA


def test_a_small_file_says_what_it_needs(bench):
    assert all(bench.split(bench.write_pairs("a.jsonl", bench.pairs(60))).values())
    with pytest.raises(InputError, match=r"(?s)has 8 usable rows.*about 60 rows.*data\.test=FILE"):
        bench.split(bench.write_pairs("b.jsonl", bench.pairs(8)))


def test_tiny_training_data_lends_a_row_to_validation_when_test_is_given(bench):
    bench.write_pairs("train.jsonl", bench.pairs(3, seed=1))
    bench.write_pairs("test.jsonl", bench.pairs(2, seed=2))
    bench.split(bench.folder)
    assert bench.profile.rows == {"train": 2, "validation": 1, "test": 2}
    assert "data.validation" in bench.profile.warnings[0]


def test_caps_take_the_same_sample_in_any_order(bench):
    pairs, caps = bench.pairs(300), {"max_train_rows": 50, "max_eval_rows": 5}
    first = bench.split(bench.write_pairs("a.jsonl", pairs), **caps)
    second = bench.split(bench.write_pairs("b.jsonl", pairs[::-1]), **caps)
    assert first == {split: sources[::-1] for split, sources in second.items()}
    assert bench.profile.rows == {"train": 50, "validation": 5, "test": 5}
    assert sum(bench.profile.rows_before_cap.values()) == 300
    assert "train 50 (capped, of" in dict(bench.profile.facts())["Rows"]


def test_leaks_leave_train_even_when_a_cap_drops_their_held_out_twin(bench):
    clean, validation, test = (bench.pairs(20, seed, words=100) for seed in range(3))
    exact = [(text.upper() + "!", gist) for text, gist in validation[:2]]
    near = [(text.replace(text.split()[50], "changed") + " by mail", gist) for text, gist in test]
    half = [(" ".join(text.split()[:50]), gist) for text, gist in test]
    for name, pairs in {"train": exact + near + half + clean, "dev": validation, "test": test}.items():
        bench.write_pairs(f"{name}.jsonl", pairs)
    assert bench.split(bench.folder, max_eval_rows=1)["train"] == [text for text, _ in half + clean]
    assert bench.profile.leakage.model_dump() == {"exact": 2, "near": 20}
    assert bench.left_out()["near duplicate of a held-out row"] == [3, 4, 5, 6, 7]
    assert bench.split(bench.folder)["test"] == [text for text, _ in test]


def test_near_duplicates_are_found_in_scripts_without_spaces(bench):
    characters = [chr(code) for code in range(0x4E00, 0x5E00)]
    a, b, c = ("".join(random.Random(seed).choices(characters, k=200)) for seed in range(3))
    for name, texts in {"train": [a, c[:99] + "猫" + c[99:]], "dev": [b], "test": [c]}.items():
        bench.write_pairs(f"{name}.jsonl", [(text, "x") for text in texts])
    assert bench.split(bench.folder)["train"] == [a]


def test_shared_boilerplate_is_no_leak(bench):
    [(boilerplate, _)] = bench.pairs(1, seed=9, words=60)
    bench.split(bench.write_pairs("a.jsonl", [(f"{boilerplate} {a}", b) for a, b in bench.pairs(200)]))
    assert sum(bench.profile.rows.values()) == 200


def test_validation_rows_that_repeat_a_test_row_are_left_out(bench):
    train, clean, test = (bench.pairs(20, seed, words=100) for seed in range(3))
    copies = [(test[0][0].upper(), "x"), (test[1][0] + " by mail", "x")]
    for name, pairs in {"train": train, "dev": copies + clean, "test": test}.items():
        bench.write_pairs(f"{name}.jsonl", pairs)
    splits = bench.split(bench.folder, max_eval_rows=20)
    assert splits == {"train": list(dict(train)), "validation": list(dict(clean)), "test": list(dict(test))}
    assert bench.left_out() == {"duplicate of a test row": [1], "near duplicate of a test row": [2]}


def test_with_the_test_file_as_validation_the_splits_are_those_without_it(bench):
    train = bench.write_pairs("a.jsonl", bench.pairs(100))
    test = str(bench.write_pairs("b.jsonl", bench.pairs(10, seed=1)))
    expected = bench.split(train, test=test)
    with_columns = bench.splits.with_columns("validation").path.read_bytes()
    assert bench.split(train, test=test, validation=test) == expected
    assert bench.splits.with_columns("validation").path.read_bytes() == with_columns
    assert "validation is held out from the training data" in bench.profile.warnings[0]


def test_splits_that_are_all_the_same_are_refused(bench):
    path = str(bench.write_pairs("a.jsonl", bench.pairs(5)))
    with pytest.raises(InputError, match="none is left to train on"):
        bench.split(path, validation=path, test=path)


def test_the_profile_describes_the_rows_and_survives_json(bench):
    train = bench.split(bench.write_pairs("a.jsonl", bench.pairs(100)))["train"]
    assert (bench.profile.lengths["source"].median, bench.profile.lengths["target"].max) == (40, 2)
    assert bench.profile.examples[0].source == train[0]
    assert Profile.model_validate_json(bench.profile.model_dump_json()) == bench.profile
