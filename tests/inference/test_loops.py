import random

import pytest

from gistline_core.inference.loops import without_loops
from gistline_core.inference.sentences import sure_sentences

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
    ],
)
def test_honest_repeats_stay(text, source, cut_off):
    assert without_loops(text, source, cut_off) == text


@pytest.mark.parametrize(
    ("text", "cut_off", "mended"),
    [
        ("He has a cough. He has a cough. He has a cough. He has a", True, "He has a cough."),
        ("He has a cough. It is dry. He has a cough. He sleeps.", False, "He has a cough. It is dry. He sleeps."),
        ("No fever, pain, nausea, pain, rash, nausea, pain,", True, "No fever, pain, nausea, rash"),
        ("He has a dry cough and he has a dry cough.", False, "He has a dry cough."),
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


def test_only_plain_boundaries_split_a_translation():
    sentences = ["Er kam am 3. Mai an.", "Tea, cake etc. were served.", "Wait."]
    assert sure_sentences(" ".join(sentences)) == sentences
