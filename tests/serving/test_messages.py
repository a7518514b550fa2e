"""Which message of a request holds the text."""

import pytest

from gistline_core.errors import InputError
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.records import Inputs
from gistline_core.serving.openai_api.messages import Message, find_source

TEXT = "Caller: The heater in room 12 rattles at night. Clerk: A fitter comes on Friday."
OTHER = (
    "Caller: The lift stops between floors and beeps for a while. Clerk: We have closed it until it is serviced. " * 2
)
RULES = (
    "You write notes for a hotel's night shift. Keep to the facts, use plain words, and never guess a name or a date."
)
ASK = "Summarise the call above."
KNOWN = LlmPrompt(
    before="Write a short note on the call between the tags.\n<call>", after="</call>\nNote:", system=RULES
)
ROLES = {"s": "system", "d": "developer", "u": "user", "a": "assistant"}


def source(roles, *texts, prompt=None, inputs=None):
    """What is found in messages with these texts, whose roles are given by their first letters."""
    prompt = LlmPrompt.from_template(prompt) if isinstance(prompt, str) else prompt
    manifest = Manifest.model_construct(llm_prompt=prompt, inputs=inputs)
    return find_source(
        [Message(role=ROLES[role], content=text) for role, text in zip(roles, texts, strict=True)], manifest
    )


@pytest.mark.parametrize(
    ("prompt", "roles", "texts"),
    [
        (None, "du", ["Summarise each call.", TEXT]),
        (KNOWN, "su", [RULES, KNOWN.around(TEXT)]),
        (KNOWN, "suau", [RULES, KNOWN.around(OTHER), "The lift is closed.", KNOWN.around(TEXT)]),
        (None, "su", [f"Summarise what the user sends. {RULES}", TEXT]),
        (LlmPrompt(system=RULES), "su", [RULES, TEXT]),
        (LlmPrompt(system=RULES), "su", [RULES.replace("hotel", "hostel"), TEXT]),
        (LlmPrompt(system="Sum up calls for █ █."), "su", ["Sum up calls for Ann Lee.", TEXT]),
        (LlmPrompt(system="Be brief."), "su", [TEXT, "Be brief."]),
        (LlmPrompt(system=f"{RULES}\n\n{ASK}"), "suu", [RULES, TEXT, ASK]),
        (LlmPrompt(before="The call: ", system=ASK), "su", [f"The call: {TEXT}", ASK]),
        ("{text}", "su", [RULES, TEXT]),
        ("The call: {text}", "su", [f"The call: {TEXT}", ASK]),
        (f"{{text}} {ASK}", "su", [TEXT, ASK]),
        (f"{{text}}\n\n{ASK}", "suu", [RULES, TEXT, ASK]),
        (f"The call: {{text}}\n{ASK}", "su", [f"The call: {TEXT}", ASK]),
        ("Summarise: {text}", "uu", ["Summarise:", TEXT]),
    ],
)
def test_the_text_is_found_wherever_the_prompt_puts_it(prompt, roles, texts):
    found = source(roles, *texts, prompt=prompt)
    assert found.text == TEXT
    assert not found.warnings


@pytest.mark.parametrize(
    ("prompt", "roles", "texts"),
    [
        (None, "su", [TEXT, "What happened?"]),
        (None, "su", ["Caller: It rattles.", "Please summarise the call above for the manager of the night shift."]),
        (None, "su", [TEXT, "Your task is to summarize the conversation above in two plain sentences."]),
        (None, "su", [TEXT, "What is the gist of the conversation above? Answer in two sentences for a manager."]),
        (None, "su", [TEXT, "Summarize the conversation.\nUse two sentences.\nDo not invent anything."]),
        (None, "su", [f"You are a clerk. {TEXT}", "Summarize the call above. Format: one sentence, no names."]),
        (None, "su", [f"Summarize this ticket. {TEXT}", "Go ahead."]),
        (None, "suau", [TEXT * 8, "Hello.", "Hello.", "Tell me what the two of them have agreed on."]),
        ("Summarize this ticket: {text}", "su", [TEXT * 5, "Summarize this ticket: see above"]),
        ("Summarize: {text}", "uu", [TEXT, "Summarize: briefly please"]),
        (None, "uu", [TEXT, ASK]),
        (None, "uu", [TEXT, OTHER]),
        (None, "uau", [TEXT, "The heater rattles.", "Make it shorter."]),
        (KNOWN, "suau", [RULES, KNOWN.around(TEXT), "The heater rattles.", "Make it shorter."]),
        (KNOWN, "uu", [KNOWN.around(TEXT), KNOWN.around(OTHER)]),
    ],
)
def test_where_another_message_may_be_the_text_the_refusal_says_how_to_give_the_prompt(prompt, roles, texts):
    with pytest.raises(InputError, match=r"cannot tell which message.*data\.prompt") as refused:
        source(roles, *texts, prompt=prompt)
    assert len(str(refused.value)) <= 400  # the server cuts a longer one


@pytest.mark.parametrize(
    "message",
    [
        KNOWN.around(TEXT).replace("Write a short", "Draft a brief"),
        KNOWN.around(TEXT).removesuffix("Note:"),
        KNOWN.around(TEXT) + " (in French)",
        f"{TEXT}\n\nTL;DR:",
    ],
)
def test_a_prompt_that_has_drifted_is_refused(message):
    with pytest.raises(InputError, match="another prompt"):
        source("su", RULES, message, prompt=KNOWN)


@pytest.mark.parametrize(
    ("prompt", "roles", "texts", "warning"),
    [
        (KNOWN, "su", [RULES, TEXT], "does not have the prompt"),
        (KNOWN, "su", ["Answer in French.", KNOWN.around(TEXT)], "system message is not the one"),
        (None, "suau", [RULES, OTHER, "The lift is closed.", TEXT], "taken for examples"),
        (None, "su", [RULES, TEXT], "longer than the user's"),
        (None, "su", [RULES * 5, TEXT], "longer than the user's"),
        (KNOWN, "sua", [RULES, KNOWN.around(TEXT), "The call is about"], "does not continue"),
        (None, "su", ["Caller: It rattles.", TEXT], "was not read"),
        ("Call: {text}", "su", [OTHER, f"Call: {TEXT}"], "was not read"),
        (None, "u", [f"Write a short summary of this:\n{TEXT}"], "data.prompt"),
    ],
)
def test_a_request_that_may_not_be_read_as_it_was_meant_gets_a_warning(prompt, roles, texts, warning):
    found = source(roles, *texts, prompt=prompt)
    (given,) = found.warnings
    assert found.text.endswith(TEXT)
    assert warning in given


def test_a_model_that_was_trained_on_system_messages_gets_them():
    both = Inputs(columns=["system", "user"])
    assert source("su", TEXT, ASK, inputs=both) == (f"{TEXT}\n{ASK}", ())
    assert source("su", f"Call: {TEXT}", ASK, inputs=both, prompt=f"Call: {{text}}\n{ASK}").text == TEXT
    assert source("su", TEXT, ASK, inputs=Inputs(columns=["system"])).text == TEXT
    assert source("su", f"Call: {OTHER}", TEXT, prompt="Call: {text}").text == f"{OTHER}\n{TEXT}"


@pytest.mark.parametrize(
    ("roles", "texts"),
    [("u", [" "]), ("s", [TEXT]), ("su", [RULES, KNOWN.around(" ")]), ("u", [RULES])],
)
def test_a_request_with_no_text_to_answer_is_refused(roles, texts):
    with pytest.raises(InputError, match="holds no text"):
        source(roles, *texts, prompt=KNOWN)


@pytest.mark.parametrize("system", [RULES * 3, "Summarise each ticket in one sentence.", "Plain words only."])
@pytest.mark.parametrize(
    "text", ["Lift stuck.", "The summary above my bill is wrong.", "What is the charge above the total?", TEXT]
)
def test_an_ordinary_application_is_answered_however_short_its_text(system, text):
    assert source("su", system, text).text == text


@pytest.mark.parametrize("changed", [False, True])
def test_a_text_that_resembles_an_example_in_the_prompt_is_still_the_text(changed):
    known = f"{RULES}\n\n{TEXT}\n\nThe heater will be mended."
    text = TEXT.replace("12", "31").replace("Friday", "Monday")
    assert source("su", "You are terse." if changed else known, text, prompt=LlmPrompt(system=known)).text == text
