import csv
import json
import random

import pytest

from gistline_core.inference.loops import without_loops

DOSES = "Metformin 500 mg twice daily, Naproxen 500 mg twice daily, and Keflex 500 mg twice daily"


@pytest.mark.parametrize("cut_off", [False, True])
@pytest.mark.parametrize(
    ("text", "source"),
    [
        (DOSES, DOSES),
        (DOSES, "Five hundred milligrams of each, morning and night."),
        ("Metformin. It is taken twice daily. Naproxen. It is taken twice daily.", "One twice daily, one twice daily"),
        ("She had had a fall. Vision is 20/20, at a cost of 1,000,000.", ""),
        ("They sang row row row your boat.", "Row, row, row your boat"),
        ("- gate failed\n- Friday", ""),
        ("The woman stopped taking the drug. The drug caused bleeding in her stomach.", ""),
        ("The agent will not refund the customer. The customer will complain.", ""),
        ("Doses are 10 mg, 10 mg and 20 mg.", ""),
        ("Doses are 10 mg, 10 mg, 10 mg, 10 mg and 20 mg.", ""),
        ("The code is 7 7 7 2, or seven seven seven two.", ""),
        ("Metformin. It is taken daily. Naproxen. It is taken daily.", "Morning and night."),
        ("Grades were B+, B, B-.", ""),
        ("The assassin is in Mississippi.", ""),
    ],
)
def test_honest_repeats_stay(text, source, cut_off):
    assert without_loops(text, source, cut_off) == text


@pytest.mark.parametrize(
    ("text", "cut_off", "mended"),
    [
        ("He has a cough. He has a cough. He has a", True, "He has a cough. He has a"),
        ("He has a cough. It is dry. " * 3 + "He sleeps.", False, "He has a cough. It is dry. He sleeps."),
        ("No fever, pain, nausea, pain, rash, nausea, pain, na", True, "No fever, pain, nausea, rash"),
        ("A scan of the left left left left knee.", False, "A scan of the left knee."),
        ("- pump failed\n- Monday\n- Monday\n- Monday", False, "- pump failed\n- Monday"),
        ("今天下雨了下雨了下雨了。", False, "今天下雨了。"),
    ],
)
def test_loops_go(text, cut_off, mended):
    assert without_loops(text, "Something else.", cut_off) == mended


def test_words_are_only_left_out_and_a_copy_of_the_source_stays():
    chance = random.Random(0)
    for _ in range(300):
        text = " ".join(chance.choices(["a", "b", "c,", "d.", "500", "mg."], k=chance.randint(1, 30)))
        words = iter(word.strip(",.") for word in text.split())
        assert all(word.strip(",.") in words for word in without_loops(text, "", True).split())
        assert without_loops(text, text, True) == text


def test_peoples_references_pass_unchanged(public_data):
    with (public_data / "mts-dialog/MTS-Dialog-TrainingSet.csv").open(newline="", encoding="utf-8") as file:
        pairs = [(row["dialogue"], row["section_text"]) for row in csv.DictReader(file)]
    for file in (public_data / "scitldr").glob("*.jsonl"):
        for row in map(json.loads, file.read_bytes().splitlines()):
            pairs += [(" ".join(row["source"]), target) for target in row["target"]]
    assert len(pairs) > 6000
    assert [target for source, target in pairs if without_loops(target, source, False) != target.strip()] == []
