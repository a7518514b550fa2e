"""Chat records give the user's words and the assistant's answer, and nothing else."""

import json

import pytest

from gistline_core.inference.records import Inputs

PAIRS = [("The pump failed.", "Pump failed."), ("The gate stuck.", "Gate stuck.")]


def said(role, content):
    return {"role": role, "content": content}


def chat(system, user, assistant):
    return {"messages": [said("system", system), said("user", user), said("assistant", assistant)]}


def save(bench, records, name="a.jsonl"):
    return bench.write(name, "".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("settings", [{}, {"source": "prompt", "target": "completion"}])
@pytest.mark.parametrize(
    "record",
    [
        lambda a, b: {"prompt": [said("system", "Be brief."), said("user", a)], "completion": [said("assistant", b)]},
        lambda a, b: {"prompt": [said("user", a)], "completion": b},
        lambda a, b: {"prompt": a, "completion": [said("user", a), said("assistant", b)]},
    ],
)
def test_a_prompt_and_a_completion_lose_their_roles(bench, record, settings):
    assert bench.read(save(bench, (record(*pair) for pair in PAIRS)), **settings) == PAIRS


def test_a_conversation_that_is_summarised_keeps_its_speakers(bench):
    path = save(bench, [{"dialogue": [said("user", "Hi."), said("assistant", "Bye.")], "summary": "s"}])
    assert bench.read(path, source="dialogue") == [("user: Hi.\nassistant: Bye.", "s")]


def test_an_answer_in_parts_is_one_target(bench):
    parts = [{"type": "reasoning", "text": "Hm."}, *({"type": "text", "text": text} for text in ("A.", "B.", " C."))]
    assert bench.read(save(bench, [chat("", "a", parts)])) == [("a", "A. B. C.")]


@pytest.mark.parametrize("block", ["<think>\nHm.\n</think>\n\n", " <thinking>Hm.</thinking>", "Hm.\n</think>\n"])
def test_reasoning_is_taken_out_of_targets_and_counted(bench, block):
    assert bench.read(save(bench, (chat("", a, block + b) for a, b in PAIRS))) == PAIRS
    assert ("Reasoning", "taken out of 2 of the targets") in bench.profile.facts()


def test_reasoning_that_never_ends_leaves_no_target(bench):
    assert bench.read(bench.write("a.csv", "text,summary\na,<think>Hm\nb,<think></think>c\n")) == [("b", "c")]
    assert bench.left_out() == {"no target": [2]}


def test_reasoning_that_the_prompt_asks_for_is_taken_out(bench):
    prompt = "Reason in <think></think> tags, then sum up."
    assert bench.read(save(bench, [chat("", prompt, "<think>Hm.</think>s")])) == [(prompt, "s")]


def test_markup_that_the_source_has_too_is_no_reasoning(bench):
    pair = ("<thought>Rain</thought>", "<thought>Regen</thought>")
    assert bench.read(bench.write_pairs("a.jsonl", [pair])) == [pair]


def test_a_system_turn_that_differs_anywhere_is_part_of_the_source(bench):
    path = save(bench, [*[chat("One.", "Sum up.", "s")] * 300, chat("Two.", "Sum up.", "s")])
    assert bench.read(path) == [("One.\nSum up.", "s")] * 300 + [("Two.\nSum up.", "s")]
    assert set(bench.read(path, source="user")) == {("Sum up.", "s")}


def test_the_system_turn_counts_in_a_small_split_as_in_training(bench):
    save(bench, [chat("One.", "u", "s"), chat("Two.", "u", "s")], "train.jsonl")
    save(bench, [chat("Three.", "u", "s")], "test.jsonl")
    assert bench.read(bench.folder)[-1] == ("Three.\nu", "s")


@pytest.mark.parametrize("column", ["messages", "prompt"])
def test_a_model_that_was_trained_with_system_turns_gets_them(bench, column):
    inputs = Inputs(columns=["system", "user"])
    path = save(bench, [{column: [said("system", "One."), said("user", "u")]}])
    assert bench.read(path, bench.summaries.sources_only(inputs), source=inputs.columns) == [("One.\nu",)]
