"""What is taken off an LLM's answers, and which of them are refusals."""

import pytest

from gistline_core.data.readers.llm_answers import clean_answer, is_refusal

SUMMARY = "Ann returns the kettle."


@pytest.mark.parametrize(
    "template",
    [
        "Here is a summary: {}",
        "Sure! Here's a concise, one-sentence summary of Dr. Lee's call:\n\n{}",
        "Certainly. Here’s the summary you asked for.\r\n\r\n{}",
        "Below are the key points:\n\n---\n\n{}",
        "**Summary:** {}",
        "Here is a summary. {}",
        "Here's a summary of the call at 10:30. {}",
        "Here is summary:{}",
        "Sure! {}",
        "Sure! Summary: {}",
        "Sure, here you go:\n\n{}",
        "Sure, I can help. Here is a summary: {}",
        "Sure - here is a summary: {}",
        "Summary of the ticket: {}",
        "**Summary of the conversation**\n\n{}",
        "<summary>{}</summary>",
        "[THINK]Hm.[/THINK]{}",
        "Here is the summary:\n\n## Summary\n\n{}",
        "<think>She wants a refund.</think>\nTL;DR: {}",
        "<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>{}<|return|>",
        " {}\n\nLet me know if you need more detail!\n",
    ],
)
def test_what_stands_around_a_summary_is_taken_off(template):
    assert clean_answer(template.format(SUMMARY), "A call about a kettle. " * 3) == SUMMARY


@pytest.mark.parametrize(
    "answer",
    [
        "Summary judgment was granted.",
        "Here is where the patient lives: a flat in Leeds.",
        "Here is the summary judgment order: the claim fails.",
        "Here is an overview of the plan that Bob made.",
        "Here you are asked to sign: the lease ends in May.",
        "Summary of the charges: two counts of fraud.",
        "Sure, said the landlord: the rent can wait.",
        "Summary of charges: two counts of fraud.",
    ],
)
def test_content_stays(answer):
    assert clean_answer(answer, "A long text. " * 9) == answer


def test_an_opening_that_the_source_has_is_content():
    assert clean_answer("Summary: sales fell.", "Summary: sales fell by a tenth in May.") == "Summary: sales fell."
    assert clean_answer("Sure! We come on Monday.", "Klar! Wir kommen am Montag.") == "Sure! We come on Monday."


def test_an_opening_alone_is_no_answer():
    assert not clean_answer("Here is a summary:", "A text.")


@pytest.mark.parametrize(
    ("answer", "refuses"),
    [
        ("I'm sorry, but I can't assist with that.", True),
        ("I’m sorry, I can’t help with that request.", True),
        ("I cannot provide a summary of this text, as it has personal data.", True),
        ("As an AI language model, I am unable to summarize this.", True),
        ("There is no text. Please provide the text you would like me to summarize.", True),
        ("I'm sorry, I can't come on Monday.", False),
        ("I can't help you move house on Saturday.", False),
        ("The agent says: I'm sorry, I can't help with that.", False),
    ],
)
def test_refusals(answer, refuses):
    assert is_refusal(answer) is refuses
