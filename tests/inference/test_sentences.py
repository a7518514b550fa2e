import pytest

from gistline_core.inference.sentences import split_sentences, sure_sentences, whole_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Our team is No. 1 in the league.", "Call ext. 204 if the door is locked."],
        ["The invoice is due on Nov. 15 at the latest.", "See pp. 3 to 5 of vol. 2."],
        ["Sen. Miller and Gov. Ortiz opened the bridge.", "It rained."],
        ["He said no.", "Then he left in Nov.", "She thanked the Sen.", "The end came."],
    ],
)
def test_an_abbreviation_ends_a_sentence_only_where_it_can(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_only_plain_boundaries_split_a_translation():
    sentences = ["Er kam am 3. Mai an.", "Tea, cake etc. were served.", "Wait."]
    assert sure_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("cut_off", "whole"),
    [
        ("It leaks. The agent will", "It leaks."),
        ("It leaks. It costs 12.", "It leaks."),
        ("It leaks. Ask Dr.", "It leaks."),
        ("It leaks. It is new.", "It leaks. It is new."),
        ("- it leaks\n- the agent", "- it leaks"),
        ("The agent will", "The agent will"),
    ],
)
def test_a_text_that_was_cut_off_ends_at_its_last_whole_sentence(cut_off, whole):
    assert whole_sentences(cut_off) == whole
