"""The prompt around the texts: how it is found, matched, masked and given."""

import pytest
from pydantic import ValidationError

from gistline_core.config import DataSettings
from gistline_core.data.readers.llm_logs.shared_prompt import shared_prompt
from gistline_core.inference.llm_prompt import LlmPrompt

TOPICS = ["kettle leaks", "gate sticks", "lamp flickers", "pump hums", "oven smokes", "fan rattles", "tap drips"]
KINDS_OF_TEXT = [
    "{}, and has for a week",
    "Doctor: Hello, what brings you here?\nPatient: My {}.\nDoctor: Goodbye.",
    "Mrs Jones is a tenant of ours. Her {}. We will call again.",
    "Subject: {}\n\nPlease send someone.\n\nKind regards",
    "Dear team,\n\nour {}.",
    "Customer: My {}. Agent: I will send a new one.",
]
TEMPLATES = [
    "{text}",
    "Summarize: {text}",
    "Summarize this call. {text}",
    "Summarize this.\n\n{text}",
    "\nSum up the text between the marks.\nKeep to the facts.\n```{text}```\nSUMMARY:",
    "You are a clerk.\n\nRules:\n- no names\n- plain words\n\nTranscript:\n{text}\n\nUse English. Be brief.",
    "Summarize with these rules:\n1. No names.\n2. Plain words.\n\n{text}",
    "<document>\n{text}\n</document>\n\nWhat happened?",
    "{text}\n\nTL;DR:",
    "{text}\nSummarize the conversation above.",
    'Summarize the following text: "{text}"',
    "### Instruction\nGive the gist.\n\n### Input\n{text}\n\n### Response:",
    "Text: {text}\nSummary:",
    "Tiivistä tämä teksti lyhyesti suomeksi:\n{text}",
    "请总结以下内容：{text}",
    "Summarize this ticket:\n{text}\n\nDo not invent facts. Reply in English.",
    "{text}\n\nIn one line, what does the customer want? Answer plainly.",
    "What does the customer want? Be quick.\n{text}",
    "Streść poniższe zgłoszenie klienta.\n\n{text}\n\nOdpowiedz krótko po polsku.",
]


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_prompt_is_found_and_the_texts_keep_what_they_share(template):
    for kind in KINDS_OF_TEXT:
        texts = [kind.format(topic) for topic in TOPICS]
        messages = [template.replace("{text}", text) for text in texts]
        prompt = shared_prompt(messages)
        assert list(map(prompt.taken_off, messages)) == texts


def test_dates_and_limits_in_the_instructions_may_vary():
    days = ["Monday, 3 March", "Friday, 11 April"] * 4
    messages = [f"Date: {days[n]}\nSummarize in {n + 5} words:\n{topic}" for n, topic in enumerate(TOPICS)]
    prompt = shared_prompt(messages)
    assert list(map(prompt.text_in, messages)) == TOPICS
    assert prompt.before == "Date: █, █ █\nSummarize in █ words:\n"
    assert prompt.text_in("Date: Sunday, 1 June\nSummarize in 200 words:\nnew") == "new"


def test_a_prompt_may_run_into_its_text():
    prompt = shared_prompt(f"Please write a summary of the following ticket {topic}" for topic in TOPICS)
    assert prompt == LlmPrompt(before="Please write a summary of the following ticket ")


def test_a_last_line_stays_with_texts_that_a_delimiter_closes_or_that_do_not_all_have_it():
    signed = [f"{topic}\nThis mail is for its recipient alone." for topic in TOPICS * 2]
    assert shared_prompt(f"Summarize:\n```{text}\n```" for text in signed).after == "\n```"
    assert not shared_prompt(f"Summarize:\n{n} {text}" for n, text in enumerate([*signed, "A note."])).after


def test_a_number_of_the_text_is_no_variable():
    texts = [f"Age: {60 + n}\nNotes:\n{topic}" for n, topic in enumerate(TOPICS)]
    assert shared_prompt(f"Summarize.\n\n{text}" for text in texts) == LlmPrompt(before="Summarize.\n\n")


def test_a_heading_that_only_most_texts_have_stays_with_them():
    texts = [f"Notes:\n{topic}" for topic in TOPICS[:5]] + TOPICS[5:]
    assert shared_prompt(f"Summarize:\n{text}" for text in texts).before == "Summarize:\n"


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (" Sum  up:\r\n\r\n``` a\r\nb ```\r\nGist: ", "a\r\nb"),
        ("Sum up: ```a ``` b``` Gist:", "a ``` b"),
        ("Sum up: `````` Gist:", ""),
        ("Sum up: ``` Gist:", None),
        ("Sum it up: ```a``` Gist:", None),
    ],
)
def test_matching_ignores_spacing_alone(message, text):
    assert LlmPrompt.from_template("Sum up:\n```{text}```\nGist:").text_in(message) == text


def test_the_messages_beside_the_text_are_known():
    prompt = LlmPrompt(system="You are a clerk.\n\nIt is 3 May.\n\nSum it up.")
    assert prompt.has_message("You are a clerk.\r\nIt is 12 June.")
    assert prompt.has_message("Sum it up.\n")
    assert not prompt.has_message("Sum it up. The gate sticks.")


def test_a_masked_prompt_hides_the_words_and_still_matches():
    prompt = LlmPrompt(before="Summarize for ann@corp.example\n", system="You work for ann@corp.example.")
    masked = prompt.masked(lambda text: text.replace("ann@corp.example", "[EMAIL]").lower())
    assert "ann" not in masked.model_dump_json()
    assert masked.text_in(prompt.around("A text.")) == "A text."


def test_a_given_prompt_is_taken_off_any_table(bench):
    path = bench.write_pairs("a.jsonl", [('Reply as {"gist": …}: a', "s"), ("b", "t")])
    assert bench.read(path, prompt='Reply as {"gist": …}: {text}') == [("a", "s"), ("b", "t")]
    assert ("Prompt", 'Reply as {"gist": …}: {text}') in bench.profile.facts()


@pytest.mark.parametrize("prompt", ["Summarize:", "{text} and {text}", ""])
def test_a_given_prompt_places_the_text_once(prompt):
    with pytest.raises(ValidationError, match="once"):
        DataSettings(prompt=prompt)
