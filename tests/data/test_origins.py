"""Only people's summaries are tested against, where there are any."""

import json

import pytest

from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.data.readers import Origin, Row
from gistline_core.data.rows import columns_of


def by_people(bench, count):
    return [{"text": text, "summary": "a person's"} for text, _ in bench.pairs(count, seed=1)]


def by_teacher(bench, count, seed=2):
    cells = {"summary": "the teacher's", "written_by": "teacher", "prompt_tokens": 9}
    return [{"text": text, **cells} for text, _ in bench.pairs(count, seed)]


def write(bench, name, rows):
    return bench.write(name, "".join(json.dumps(row) + "\n" for row in rows))


def summaries(splits, split):
    return [target for _, target in splits[split].pairs()]


@pytest.mark.parametrize(("references", "tested"), [(10, 10), (12, 10), (40, 20), (100, 30)])
def test_a_few_references_give_enough_rows_to_test_on(bench, references, tested):
    rows = [row | {"id": "x"} for row in by_teacher(bench, 200) + by_people(bench, references)]
    bench.split(write(bench, "rows.jsonl", rows))
    assert summaries(bench.splits, "test") == ["a person's"] * tested
    assert all(columns_of(row)["id"] for row in bench.splits.with_columns("test"))
    assert len(set(summaries(bench.splits, "validation"))) == 1
    assert bench.profile.origins == {"data": references, "teacher": 200}


@pytest.mark.parametrize("header", ["Written_By", "Written By", " written_by "])
def test_the_mark_of_a_teachers_row_counts_however_its_header_is_typed(bench, header):
    rows = [f"{text},the teacher's,teacher" for text, _ in bench.pairs(100, seed=2)]
    rows += [f"{text},a person's," for text, _ in bench.pairs(40, seed=1)]
    bench.split(bench.write("rows.csv", "\n".join([f"text,summary,{header}", *rows])))
    assert bench.profile.origins == {"data": 40, "teacher": 100}
    assert set(summaries(bench.splits, "test")) == {"a person's"}


def test_a_small_log_gives_the_gate_enough_test_rows(bench):
    bench.split(write(bench, "rows.jsonl", by_teacher(bench, 50)))
    assert len(bench.splits["test"]) == 10


def test_many_references_are_held_out_as_they_would_be_alone(bench):
    alone = bench.split(write(bench, "alone.jsonl", by_people(bench, 400)))
    mixed = bench.split(write(bench, "mixed.jsonl", by_people(bench, 400) + by_teacher(bench, 100)))
    assert mixed["test"] == alone["test"]
    assert mixed["validation"] == alone["validation"]
    assert len(mixed["train"]) == len(alone["train"]) + 100


def test_a_handful_of_references_is_trained_on(bench):
    bench.split(write(bench, "rows.jsonl", by_people(bench, 9) + by_teacher(bench, 100)))
    assert summaries(bench.splits, "train").count("a person's") == 9
    assert {columns_of(row)["written_by"] for row in bench.splits.with_columns("test")} == {"teacher"}
    assert "only 9 rows" in bench.profile.warnings[0]


def test_a_given_test_split_keeps_peoples_rows_with_the_teachers_text_beside_them(bench):
    logs = write(bench, "logs.jsonl", by_teacher(bench, 100, seed=1))
    test = write(bench, "test.jsonl", by_people(bench, 3) + by_teacher(bench, 5))
    bench.split(logs, test=str(test))
    assert summaries(bench.splits, "test") == ["a person's"] * 3
    for cells in map(columns_of, bench.splits.with_columns("test")):
        assert cells["teacher_summary"] == "the teacher's"
        assert cells["prompt_tokens"] == 9
        assert "written_by" not in cells
    assert sum(bench.profile.rows.values()) == 105


def test_a_given_test_split_of_the_teachers_gives_way_to_references(bench):
    train = write(bench, "train.jsonl", by_people(bench, 40))
    bench.split(train, test=str(write(bench, "test.jsonl", by_teacher(bench, 5))))
    assert summaries(bench.splits, "test") == ["a person's"] * 20
    assert "leaves out 5 of the 5" in bench.profile.warnings[0]


def test_an_evaluation_follows_the_same_rule(bench):
    path = write(bench, "rows.jsonl", by_people(bench, 3) + by_teacher(bench, 5))
    splits, profile = load_splits(DataSettings(path=str(path)), bench.summaries, bench.empty_folder(), test_only=True)
    assert summaries(splits, "test") == ["a person's"] * 3
    assert [(rows.reason, rows.count) for rows in profile.left_out] == [("written by a teacher", 5)]


def test_a_correction_beats_a_teacher_and_its_text_is_not_sent(bench):
    rows = [{"text": row["text"]} for row in by_teacher(bench, 100)]
    fixes = write(bench, "fixes.jsonl", [rows[0] | {"summary": "corrected", "written_by": "teacher"}])
    settings = DataSettings(path=str(write(bench, "rows.jsonl", rows)), corrections=str(fixes))
    splits, _ = load_splits(settings, bench.summaries, bench.empty_folder(), unlabelled=True)
    assert [row["targets"] for row in splits["train"] if row["targets"]] == [["corrected"]]


@pytest.mark.parametrize("references", [60, 400])
def test_a_teachers_answer_among_the_corrections_is_only_trained_on(bench, monkeypatch, references):
    rows = by_people(bench, references)
    alone = bench.split(write(bench, "alone.jsonl", rows))
    answered = [row["text"] for row in rows[:50] + by_teacher(bench, 50)]
    answers = [Row(text, ["an answer"], {}, "records", 1, origin=Origin.TEACHER) for text in answered]
    monkeypatch.setattr("gistline_core.data.corrections.read_corrections", lambda *_: answers)
    mixed = bench.split(write(bench, "rows.jsonl", rows), corrections="records")
    assert mixed["test"] == alone["test"]
    assert mixed["validation"] == alone["validation"]
    assert summaries(bench.splits, "train").count("an answer") == 50
    assert bench.profile.origins == {"data": references, "teacher": 50}
