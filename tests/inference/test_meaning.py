"""What goes into a model, and what is made of its answer. A script plays the weights, and the tokenizer is real."""

import random
from types import SimpleNamespace

import pytest

from gistline_core.inference.engines import Candidate
from gistline_core.inference.families import family_of
from gistline_core.inference.generator import Generator
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.inference.spelling import Spelling

FACTS = [
    "Give the child 50 µg of fentanyl, or 1½ tablets, or ½ tablet.",
    "Store it at −20 degrees if glucose is <70, ≥ 9 or 5±2.",
    "The sample had 10⁶ bacteria, 10⁻³ g of CO₂ and 12 m² of film.",
    "The refund of ₹500 goes to Łukasz Muñoz 😀 in {town}.",
    "In one año, the señor wrote ano, 1/2 and ½. Señor!",
    "Take 5 µm, or ~3, and IL-1β.",
    "10 kΩ",
    "He typed &ntilde; and **2, and not x².",
]


@pytest.fixture(scope="module")
def family(tiny_model):
    return family_of(tiny_model())


@pytest.fixture
def scripted(family):
    """A predictor whose model answers each text that it reads with `answer(text)`: one text, or several beams."""

    def make(answer, task="summarize", shortest_source=None, **decoding):
        vocabulary = family.vocabulary()

        def generate(sequences, decoding):
            for row, ids in enumerate(sequences):
                written = answer(vocabulary.decode(ids))
                beams = [written] if isinstance(written, str) else written
                yield row, [Candidate(beam[: decoding.max_new_tokens], 1.0) for beam in vocabulary.encode(beams)]

        manifest = Manifest(
            task=task,
            prefix="",
            max_source_length=200,
            max_target_length=200,
            base_model="tiny",
            base_revision="0",
            shortest_source=shortest_source,
            decoding=Decoding(**{"max_new_tokens": 200, "by_sentence": task == "translate"} | decoding),
        )
        return Generator(
            family, manifest, lambda: SimpleNamespace(name="script", device="cpu", generate=generate), open_judge=None
        )

    return make


def copy(text):
    return text


@pytest.mark.parametrize("task", ["summarize", "translate"])
def test_what_a_model_copies_keeps_its_characters(scripted, task):
    outputs = scripted(copy, task).run(FACTS)
    assert [output.text for output in outputs] == FACTS
    assert [output.warnings for output in outputs] == [[]] * len(FACTS)


def test_any_mixture_of_characters_survives(family):
    vocabulary, chance = family.vocabulary(), random.Random(0)
    words = ["µg", "ug", "−2", "-2", "½", "1½", "10⁶", "106", "<7", "7", "año", "ano", "Año", "₹5", "灯", "{a}", "a,"]
    for _ in range(300):
        source, target = (" ; ".join(chance.choices(words, k=6)) for _ in range(2))
        spelling = Spelling(source, vocabulary)
        for text in (source, "; ".join(word for word in target.split(" ; ") if not word.isascii())):
            (ids,) = vocabulary.encode([spelling.encode(text, target=True)])
            assert spelling.decode(vocabulary.decode(ids)) == text


@pytest.mark.parametrize(
    ("written", "given_out"),
    [
        ("um dates & times; and 3", "um dates & times; and 3"),
        ("glucose is &le; 70", "glucose is ≤ 70"),
        ("Senor munoz has 50 Mcg", "Señor Muñoz has 50 µg"),
        ("it is in &yen now", "it is in ¥ now"),
    ],
)
def test_a_stand_in_that_was_copied_loosely_is_still_read_back(scripted, written, given_out):
    source = "The señor, Mr Muñoz, pays ¥9 for 50 µg whenever glucose is ≤70 after a meal."
    assert scripted(lambda text: written).predict([source]) == [given_out]


@pytest.mark.parametrize(
    "written", ["it costs &#8378;500", "it costs #8377;500", "it costs 8377; ₹500", "it costs 500"]
)
def test_a_garbled_stand_in_marks_its_row(scripted, written):
    (output,) = scripted(lambda text: written).run(["The customer was told again today that it costs ₹500 in all."])
    assert output.warnings == ["A character in the output may be missing or wrong."]


def test_a_script_that_the_model_cannot_read_gets_no_output(scripted):
    chinese, english = scripted(copy).run(["顾客想要一盏红色的灯。", "send one 灯 today"])
    assert chinese.text == ""
    assert chinese.warnings == ["The model cannot read the script of this text, so there is no output."]
    assert english.text == "send one 灯 today"


def test_a_summary_that_is_cut_off_ends_with_a_whole_sentence_and_is_marked(scripted):
    (output,) = scripted(lambda text: "send one lamp. send one clock maybe", max_new_tokens=7).run([FACTS[0]])
    assert output.text == "send one lamp."
    assert output.warnings == ["The output reached its length limit, so it may be incomplete."]


def test_a_source_too_short_to_summarise_comes_back_unless_the_model_knows_such_sources(scripted):
    story = "The customer asked for a refund."
    assert scripted(lambda text: story).predict(["Customer: Hi", FACTS[0]]) == ["Customer: Hi", story]
    assert scripted(lambda text: story).predict(["Customer: Are you there?"]) == ["Customer: Are you there?"]
    assert scripted(lambda text: story).predict(["I asked for a refund."]) == [story]
    assert scripted(lambda text: story, shortest_source=10).predict(["Customer: Hi"]) == [story]


def test_the_last_round_of_a_long_text_is_checked_against_the_source(scripted):
    def answer(text):
        return ["send 9 now.", "send 4 now."] if "send 9" in text else "send 9 soon."

    (output,) = scripted(answer, prefer_supported=True).run(["hello again. " * 100 + "send 4 today."])
    assert output.read_in_parts
    assert output.text == "send 4 now."


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("Please do not\nswitch off the\nLondon lamp.", "<Please do not switch off the London lamp.>"),
        ("- One\n  - Two\n    3. Do not\n       go", "- <One>\n  - <Two>\n    3. <Do not go>"),
        ("# Notes\nthe end\n\nAsk Dr.\nLee. Go.", "# <Notes>\n<the end>\n\n<Ask Dr. Lee.> <Go.>"),
        ("Title\nIt is so.\nit is", "<Title>\n<It is so.>\n<it is>"),
        ("It is unsafe to take\n2 tablets.", "<It is unsafe to take 2 tablets.>"),
        ("Go to room 12. Do not enter.", "<Go to room 12.> <Do not enter.>"),
        ("apples\npears", "<apples>\n<pears>"),
        ("We are No. 1 here.", "<We are No. 1 here.>"),
    ],
)
def test_a_translation_keeps_its_layout_and_reads_whole_sentences(scripted, source, translation):
    assert scripted(lambda text: f"<{text}>", "translate").predict([source]) == [translation]


def test_capitals_are_translated_in_ordinary_case(scripted):
    answers = {"Not valid on sundays for %(name)s.": "Gilt sonntags nicht bei %(name)s."}
    translator = scripted(answers.get, "translate")
    assert translator.predict(["NOT VALID ON SUNDAYS FOR %(name)s."]) == ["GILT SONNTAGS NICHT BEI %(name)s."]


@pytest.mark.parametrize(
    "literal",
    ["%(name)s", "{name}", "${name}", "<name>", "name@example.com", "https://example.com/name", "0800 111 222"],
)
def test_a_literal_that_the_model_changes_is_masked(scripted, literal):
    translator = scripted(lambda text: text.replace("name", "Name").replace("111 ", ""), "translate")
    (output,) = translator.run([f"Your name is {literal} now."])
    assert output.text == f"Your Name is {literal} now."
    assert output.warnings == []


def test_masking_leaves_a_number_to_the_model_and_confuses_no_marker(scripted):
    translator = scripted(lambda text: text.replace("1.125", "1,125").replace("name", "Name"), "translate")
    assert translator.predict(["See [1]: 1.125 mg for %(name)s."]) == ["See [1]: 1,125 mg for %(name)s."]


def test_a_number_may_change_its_notation_but_a_lost_literal_marks_its_row(scripted):
    translator = scripted(lambda text: "Es sind 1.250 am 25.12.2020.", "translate")
    kept, lost = translator.run(["It is 1,250 on 12/25/2020.", "It is %(price)s."])
    assert kept.warnings == []
    assert lost.warnings == ["The translation lacks a placeholder, address, number or symbol of the text."]


@pytest.mark.parametrize("limit", [200, 30])
def test_a_translation_that_stops_early_is_made_again_in_clauses(scripted, limit):
    source = "send the red lamp, the green chair, the blue table, " * 3 + "really, maybe one black clock."
    stops_early = copy if limit == 30 else lambda text: text[:115]
    (output,) = scripted(stops_early, "translate", max_new_tokens=limit).run([source])
    assert output.text == source
    assert output.warnings == []


def test_a_translation_that_stays_short_marks_its_row(scripted):
    (output,) = scripted(lambda text: "send.", "translate").run(["send one red lamp " * 9 + "today."])
    assert output.warnings == ["The translation seems to leave part of the text out."]
