"""An LLM's logs give pairs of a text and its answer, whichever tool wrote them."""

import json

import pandas as pd
import pytest

from gistline_core.batch.input_file import InputFile, sources_of
from gistline_core.config import DataSettings
from gistline_core.data.readers import Origin, ReadingLog, find_tables, read_rows
from gistline_core.data.rows import columns_of
from gistline_core.data.unlabelled import find_texts, read_texts
from gistline_core.errors import InputError
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.records import Inputs
from gistline_core.scoring.baselines import is_by_teacher
from gistline_core.serving.openai_api.messages import Message, find_source

THINGS = ["kettle", "gate", "lamp", "pump", "oven", "fan", "tap", "door", "sink", "roof"]
PAIRS = [(f"Ann: My {thing} broke.\nBob: I will mend it.", f"Bob mends the {thing}.") for thing in THINGS]
SYSTEM = "You are a clerk."
PROMPT = LlmPrompt(before="Summarize this call:\n\n", after="\n\nSummary:", system=SYSTEM)
USAGE = {"prompt_tokens": 30, "completion_tokens": 7}


def said(role, content):
    return {"role": role, "content": content}


def asked(text):
    return [said("system", SYSTEM), said("user", PROMPT.around(text))]


def completion(answer, finish="stop", **message):
    choice = {"message": said("assistant", answer) | message, "finish_reason": finish}
    return {"model": "big", "choices": [choice], "usage": USAGE}


def logged(messages, answer):
    return {"request": {"model": "big", "messages": messages}, "response": completion(answer)}


def request(custom_id, text):
    return {"custom_id": custom_id, "method": "POST", "body": {"model": "big", "messages": asked(text)}}


def result(custom_id, answer, finish="stop"):
    return {"custom_id": custom_id, "response": {"status_code": 200, "body": completion(answer, finish)}, "error": None}


def save(bench, name, records):
    return bench.write(name, "".join(json.dumps(record) + "\n" for record in records))


def save_batch(bench, requests, results, pairs=PAIRS):
    save(bench, requests, (request(f"request-{n}", text) for n, (text, _) in enumerate(pairs)))
    save(bench, results, reversed([result(f"request-{n}", answer) for n, (_, answer) in enumerate(pairs)]))


def rows_of(bench, path, read=read_rows, **settings):
    settings = DataSettings(path=str(path), **settings)
    [[table]] = find_tables(settings, bench.summaries, []).values()
    return list(read(table, "train", settings, bench.summaries, ReadingLog()))


def lang_chain(kind, content):
    return {"lc": 1, "type": "constructor", "id": ["langchain", f"{kind}Message"], "kwargs": {"content": content}}


def otlp(attributes):
    wrapped = [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in attributes.items()
    ]
    span = {"startTimeUnixNano": "1700000000000000000", "endTimeUnixNano": "1700000001500000000", "attributes": wrapped}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "GET /", "attributes": []}, span]}]}]}


def parts(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


TOOLS = {
    "litellm": lambda text, answer: {
        "messages": asked(text),
        "response": completion(answer),
        "status": "success",
        "error_str": None,
        "startTime": 1700000000.0,
        "endTime": 1700000001.5,
        "metadata": {"user_api_key": "sk-secret", "status": "failed"},
    },
    "helicone": lambda text, answer: {
        "request_body": json.dumps(json.dumps({"messages": asked(text)})),
        "response_body": json.dumps(completion(answer)),
        "response_status": 200,
        "delay_ms": 1500,
    },
    "portkey": lambda text, answer: {
        "request": {"headers": {"Authorization": "sk-secret"}, "body": {"messages": asked(text)}},
        "response": {"status": 200, "body": completion(answer), "response_time": 1500},
    },
    "langfuse": lambda text, answer: {
        "type": "GENERATION",
        "model": "big",
        "input": asked(text),
        "output": said("assistant", answer),
        "usageDetails": {"input": 30, "output": 7},
        "latency": 1.5,
    },
    "langsmith": lambda text, answer: {
        "run_type": "llm",
        "inputs": {"messages": [[lang_chain("System", SYSTEM), lang_chain("Human", PROMPT.around(text))]]},
        "outputs": {
            "generations": [[{"text": answer, "message": lang_chain("AI", answer)}]],
            "llm_output": {"model_name": "big", "token_usage": USAGE},
        },
        "start_time": "2025-01-01T10:00:00",
        "end_time": "2025-01-01T10:00:01.5",
    },
    "stored completion": lambda text, answer: completion(answer) | {"messages": asked(text), "latency_ms": 1500},
    "responses": lambda text, answer: {
        "request": {"model": "big", "instructions": SYSTEM, "input": PROMPT.around(text)},
        "response": {
            "status": "completed",
            "output": [
                {
                    "type": "reasoning",
                    "summary": [{"type": "summary_text", "text": "Let me think this over at length."}],
                },
                said("assistant", [{"type": "output_text", "text": answer}]) | {"type": "message"},
            ],
            "usage": {"input_tokens": 30, "output_tokens": 7},
        },
        "duration_s": 1.5,
    },
    "anthropic": lambda text, answer: {
        "request": {"model": "big", "system": [{"type": "text", "text": SYSTEM}], "messages": asked(text)[1:]},
        "response": said("assistant", [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": answer}])
        | {"stop_reason": "end_turn", "usage": {"input_tokens": 30, "output_tokens": 7}},
        "duration_ms": 1500,
    },
    "bedrock": lambda text, answer: {
        "modelId": "big",
        "input": {
            "inputBodyJson": {
                "system": [{"text": SYSTEM}],
                "messages": [said("user", [{"text": PROMPT.around(text)}])],
            },
            "inputTokenCount": 30,
        },
        "output": {
            "outputBodyJson": {
                "output": {"message": said("assistant", [{"text": answer}])},
                "stopReason": "end_turn",
                "metrics": {"latencyMs": 1500},
            },
            "outputTokenCount": 7,
        },
    },
    "opentelemetry": lambda text, answer: otlp(
        {
            "gen_ai.system": "openai",
            "gen_ai.request.model": "big",
            "gen_ai.system_instructions": json.dumps([{"type": "text", "content": SYSTEM}]),
            "gen_ai.input.messages": json.dumps([parts("user", PROMPT.around(text))]),
            "gen_ai.output.messages": json.dumps([parts("assistant", answer) | {"finish_reason": "stop"}]),
            "gen_ai.usage.input_tokens": 30,
            "gen_ai.usage.output_tokens": 7,
        }
    ),
    "numbered attributes": lambda text, answer: {
        "duration_ms": 1500,
        "attributes": {f"gen_ai.prompt.{n}.{key}": turn[key] for n, turn in enumerate(asked(text)) for key in turn}
        | {
            "gen_ai.completion.0.role": "assistant",
            "gen_ai.completion.0.content": answer,
            "gen_ai.request.model": "big",
        }
        | {f"gen_ai.usage.{key}": count for key, count in USAGE.items()},
    },
    "mlflow": lambda text, answer: {
        "request": json.dumps({"call": text}),
        "response": json.dumps(answer),
        "spans": [
            {
                "start_time_unix_nano": 1700000000000000000,
                "end_time_unix_nano": 1700000001500000000,
                "attributes": {
                    "mlflow.spanInputs": json.dumps({"messages": asked(text)}),
                    "mlflow.spanOutputs": json.dumps(completion(answer)),
                },
            }
        ],
    },
}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet"])
def test_a_tools_export_gives_the_pairs_and_what_they_took(bench, tool, suffix):
    records = [TOOLS[tool](*pair) for pair in PAIRS[:3]]
    path = bench.folder / f"export.{suffix}"
    if suffix == "jsonl":
        save(bench, path.name, records)
    elif suffix == "json":
        path.write_text(json.dumps({"data": records}))
    else:
        getattr(pd.DataFrame(records), f"to_{suffix}")(path, index=False)

    cells = USAGE | {"llm_model": "big", "response_seconds": 1.5, "written_by": "teacher"}
    rows = rows_of(bench, path)
    assert [row.columns for row in rows] == [cells | {"text": text, "answer": answer} for text, answer in PAIRS[:3]]
    assert {row.origin for row in rows} == {Origin.TEACHER}
    assert bench.read(path) == PAIRS[:3]
    assert bench.profile.prompt == PROMPT


def test_a_file_for_each_call_in_a_folder_for_each_day(bench):
    for n, pair in enumerate(PAIRS):
        bench.write(f"2025/01/{n}/call.json", json.dumps(TOOLS["litellm"](*pair)))
    assert bench.read(bench.folder) == PAIRS


def test_legacy_completions_and_streams(bench):
    def record(text, answer):
        chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in (answer[:5], answer[5:])]
        response = chunks if "gate" in text else {"choices": [{"text": answer, "finish_reason": "stop"}]}
        return {"request": {"model": "big", "prompt": PROMPT.around(text)}, "response": response}

    assert bench.read(save(bench, "a.jsonl", (record(*pair) for pair in PAIRS))) == PAIRS


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (completion("Bob men", "length"), "answer cut off"),
        (said("assistant", "Bob men") | {"stop_reason": "max_tokens"}, "answer cut off"),
        ({"status": "incomplete", "output": [said("assistant", "Bob men")]}, "answer cut off"),
        ({"text": "Bob men", "max_tokens": 7, "usage": USAGE}, "answer cut off"),
        (completion(None, refusal="No."), "answer refused"),
        (completion("Bob", "content_filter"), "answer refused"),
        (completion("I'm sorry, but I can't help with that."), "answer refused"),
        (completion("Looking it up.", tool_calls=[{"id": "1"}]), "answer is a tool call"),
        ({"error": {"message": "Rate limit."}}, "request failed"),
        ({"status_code": 502, "body": "Bad gateway"}, "request failed"),
        (json.dumps(completion("Bob mends it."))[:60], "request with no response"),
        ("The upstream server timed out.", "request failed"),
        (None, "request with no response"),
    ],
)
def test_unusable_answers_are_counted_by_reason(bench, response, reason):
    records = [logged(asked(text), f"Here is a summary: {answer}") for text, answer in PAIRS]
    records[1]["response"] = response
    assert bench.read(save(bench, "a.jsonl", records)) == PAIRS[:1] + PAIRS[2:]
    assert bench.left_out() == {reason: [2]}


def test_the_code_around_a_call_does_not_bring_back_its_cut_answer(bench):
    runs = [logged(asked(text), answer) | {"run_type": "llm"} for text, answer in PAIRS]
    runs[0]["response"] = completion("Bob men", "length")
    runs.append({"run_type": "chain", "inputs": {"messages": asked(PAIRS[0][0])}, "outputs": {"output": "Bob men"}})
    assert bench.read(save(bench, "a.jsonl", runs)) == PAIRS[1:]


EXAMPLE = [said("user", PROMPT.around("Cy: Hello.")), said("assistant", "Cy greets.")]


@pytest.mark.parametrize(
    "messages",
    [
        lambda text, n: [said("system", f"The call:\n{text}"), said("user", "Sum it up.")],
        lambda text, n: [said("user", "Sum up the next message."), said("user", text)],
        lambda text, n: [said("system", SYSTEM), said("user", text), said("user", "Sum it up.")],
        lambda text, n: [said("system", f"Sum up calls. It is 10:{n}0."), said("user", text)],
        lambda text, n: [said("system", f"Sum up calls for the {THINGS[n]} team."), said("user", text)],
        lambda text, n: [said("user", [{"type": "text", "text": part} for part in ("Summarize this.", text)])],
        lambda text, n: [*EXAMPLE, *asked(text)],
        lambda text, n: [*asked(text), said("assistant", "Summary:")],
    ],
)
def test_the_text_is_found_in_any_message(bench, messages):
    records = (logged(messages(text, n), answer) for n, (text, answer) in enumerate(PAIRS))
    assert bench.read(save(bench, "a.jsonl", records)) == PAIRS


@pytest.mark.parametrize("closing", [[], [said("user", "Sum it up in plain words.")]])
def test_the_server_reads_a_varying_system_message_as_training_did(bench, closing):
    histories = [" ".join(f"{word}{thing}" for word in THINGS) for thing in THINGS]
    requests = [[said("system", a), said("user", b), *closing] for a, (b, _) in zip(histories, PAIRS, strict=True)]
    rows = bench.read(save(bench, "a.jsonl", (logged(messages, "Done.") for messages in requests)))
    manifest = Manifest.model_construct(llm_prompt=bench.profile.prompt, inputs=bench.profile.inputs)

    for messages, (source, _) in zip(requests, rows, strict=True):
        assert source == f"{messages[0]['content']}\n{messages[1]['content']}"
        found = find_source([Message(**message) for message in messages], manifest)
        assert found.text == source
        assert not found.warnings


def test_stray_requests_are_left_out_and_still_predicted(bench):
    strays = [
        [said("system", SYSTEM), said("user", "Write a poem.")],
        [said("system", "Answer in verse."), asked("Cy: Hi.")[1]],
        [*asked("Cy: Bye."), said("assistant", "Cy leaves."), said("user", "Shorter.")],
    ]
    records = [logged(messages, "Done.") for messages in strays] + [logged(asked(a), b) for a, b in PAIRS]
    path = save(bench, "a.jsonl", records)
    assert bench.read(path) == PAIRS
    assert list(bench.left_out().values()) == [[1, 2], [3]]
    assert len(list(InputFile(DataSettings(path=str(path)), bench.summaries).rows())) == len(records)


def test_of_several_prompts_the_user_names_one(bench):
    starts = ["Summarize:", "Translate:", "Shorten:"] * 3
    records = (logged([said("user", f"{start} {a}")], b) for start, (a, b) in zip(starts, PAIRS, strict=False))
    path = save(bench, "a.jsonl", records)
    bench.read(path)
    assert "data.prompt" in bench.profile.warnings[0]
    assert bench.read(path, prompt="Summarize: {text}") == PAIRS[:9:3]


def test_the_stored_prompt_has_nothing_of_any_one_request(bench):
    def messages(text, n):
        name = "Ann" if n < 7 else THINGS[n].title()
        system = f"You are a clerk who sums up calls. The customer is {name}, born in 19{n}0."
        return [said("system", system), said("user", f"Summarize:\n{text}\nSummary for account 40{n}:")]

    path = save(bench, "a.jsonl", (logged(messages(text, n), answer) for n, (text, answer) in enumerate(PAIRS)))
    assert bench.read(path) == PAIRS
    assert bench.profile.prompt.system == "You are a clerk who sums up calls. The customer is █, born in █."
    assert bench.profile.prompt.after == "\nSummary for account █:"


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("Summarize the call for the {} team.", "Translate the call for the {} team."),
        ("Streść tę rozmowę dla naszego zespołu.", "Przetłumacz tę rozmowę dla naszego zespołu."),
    ],
)
def test_the_answers_to_a_similar_prompt_for_another_job_are_left_out(bench, usual, other):
    systems = [(usual if n < 7 else other).format(thing) for n, thing in enumerate(THINGS)]
    records = (logged([said("system", a), said("user", b)], c) for a, (b, c) in zip(systems, PAIRS, strict=True))
    assert bench.read(save(bench, "a.jsonl", records)) == PAIRS[:7]
    assert bench.left_out() == {"request with another prompt": [8, 9, 10]}


def test_two_jobs_in_equal_shares_get_a_warning(bench):
    starts = ["Summarize this call:", "Rate the mood of this call:"] * 5
    records = (logged([said("user", f"{start}\n{a}")], b) for start, (a, b) in zip(starts, PAIRS, strict=True))
    bench.read(save(bench, "a.jsonl", records))
    assert "several jobs" in bench.profile.warnings[0]


@pytest.mark.parametrize("continues", [True, False])
def test_a_prefill_is_the_start_of_a_batchs_answer(bench, continues):
    requests = [request(str(n), text) for n, (text, _) in enumerate(PAIRS)]
    for line in requests:
        line["body"]["messages"].append(said("assistant", "Bob mends" if continues else "The call is about"))
    save(bench, "in.jsonl", requests)
    answers = (answer.removeprefix("Bob mends") if continues else answer for _, answer in PAIRS)
    save(bench, "out.jsonl", (result(str(n), answer) for n, answer in enumerate(answers)))
    assert bench.read(bench.folder) == PAIRS


@pytest.mark.parametrize(
    "record",
    [
        lambda text, answer: {"model": "big", "messages": asked(text), "response": answer},
        lambda text, answer: logged(asked(text), answer) | {"source": "web", "target": "openai"},
        lambda text, answer: logged(asked(text), answer) | {"text": text, "summary": answer},
    ],
)
def test_a_home_made_log(bench, record):
    rows = rows_of(bench, save(bench, "a.jsonl", (record(*pair) for pair in PAIRS)))
    assert [(row.source, *row.targets) for row in rows] == PAIRS
    assert {row.origin for row in rows} == {Origin.TEACHER}


def test_peoples_pairs_beside_a_logged_call_are_read(bench):
    records = (logged(asked(text), answer) | {"text": text, "summary": "Mine."} for text, answer in PAIRS)
    assert bench.read(save(bench, "a.jsonl", records)) == [(text, "Mine.") for text, _ in PAIRS]


def test_chats_for_fine_tuning_are_peoples_in_a_csv_too(bench):
    chats = [json.dumps([*asked(text), said("assistant", answer)]) for text, answer in PAIRS]
    rows = rows_of(bench, bench.write("a.csv", pd.DataFrame({"messages": chats}).to_csv(index=False)))
    assert [(row.source, *row.targets) for row in rows] == PAIRS
    assert {row.origin for row in rows} == {Origin.DATA}


def test_the_prompt_can_be_turned_off(bench):
    path = save(bench, "a.jsonl", (logged(asked(text), answer) for text, answer in PAIRS))
    assert bench.read(path, prompt=False)[0][0] == PROMPT.around(PAIRS[0][0])
    assert bench.profile.prompt is None


def test_masking_reaches_the_stored_prompt(bench):
    mask = bench.write("mask.py", "def mask(text):\n    return text.replace('call', 'X').replace('teacher', 'X')\n")
    path = save(bench, "a.jsonl", (logged(asked(text), answer) for text, answer in PAIRS))
    assert bench.read(path, preprocess=f"{mask}:mask") == PAIRS
    assert "call" not in bench.profile.prompt.before
    assert bench.profile.prompt.text_in(PROMPT.around("A text.")) == "A text."
    assert rows_of(bench, path, preprocess=f"{mask}:mask")[0].columns["written_by"] == "teacher"


@pytest.mark.parametrize(
    ("requests", "results", "path"),
    [
        ("test.jsonl", "output.jsonl", ""),
        ("requests/a.jsonl", "responses/file-x.jsonl", ""),
        ("a/b/c/in.jsonl", "train.jsonl", ""),
        ("z.jsonl", "a.jsonl", "*"),
        ("file-abc", "file-def", ""),
        ("in.jsonl", "file-def", ""),
        ("a.txt", "b.txt", ""),
    ],
)
def test_a_batch_is_joined_whatever_its_files_are_called(bench, requests, results, path):
    save_batch(bench, requests, results)
    bench.write("LICENSE", "MIT")
    bench.write("errors.jsonl", "")
    assert bench.read(bench.folder / path) == PAIRS
    assert bench.profile.warnings == []
    assert bench.profile.files[0].split == "unsplit"
    settings = DataSettings(path=str(bench.folder / path))
    assert find_texts(settings, bench.summaries, []) == find_tables(settings, bench.summaries, [])


def test_requests_and_results_without_a_partner_are_counted(bench):
    save(bench, "in.jsonl", (request(str(n), text) for n, (text, _) in enumerate(PAIRS)))
    save(bench, "out.jsonl", [*(result(str(n), PAIRS[n][1]) for n in range(2, 10)), result("x", "Lost.")])
    save(bench, "errors.jsonl", ({"custom_id": n, "response": None, "error": {"code": "expired"}} for n in "12"))
    assert bench.read(bench.folder) == PAIRS[2:]
    assert bench.left_out() == {"response with no request": [9], "request with no response": [1], "request failed": [2]}


def test_a_fault_in_the_first_line_of_the_results_is_named(bench):
    save_batch(bench, "in.jsonl", "out.jsonl")
    bench.write("out.jsonl", "// exported today\n" + (bench.folder / "out.jsonl").read_text())
    with pytest.raises(InputError, match=r"out\.jsonl, line 1"):
        bench.read(bench.folder)


def test_anthropics_batches(bench):
    save(bench, "a.jsonl", ({"custom_id": b, "params": {"messages": asked(a)[1:]}} for a, b in PAIRS))
    results = [{"custom_id": b, "result": {"type": "succeeded", "message": said("assistant", b)}} for _, b in PAIRS]
    results[0]["result"] = {"type": "expired"}
    save(bench, "b.jsonl", results)
    assert bench.read(bench.folder) == PAIRS[1:]
    assert bench.left_out() == {"request failed": [1]}


@pytest.mark.parametrize(
    "names",
    [
        ("a/x.jsonl", "a/y.jsonl", "b/y.jsonl", "b/x.jsonl"),
        ("1_input.jsonl", "1_output.jsonl", "2_input.jsonl", "2_output.jsonl"),
        ("requests/a.jsonl", "results/a.jsonl", "requests/b.jsonl", "results/b.jsonl"),
        ("train_in.jsonl", "train_out.jsonl", "test_in.jsonl", "test_out.jsonl"),
    ],
)
def test_batches_with_the_same_ids_are_told_apart_by_their_files(bench, names):
    save_batch(bench, *names[:2], PAIRS[:5])
    save_batch(bench, *names[2:], PAIRS[5:])
    assert bench.read(bench.folder) == PAIRS
    assert bench.left_out() == {}


@pytest.mark.parametrize("removed", [None, "b.jsonl"])
def test_batches_that_cannot_be_told_apart_are_refused(bench, removed):
    save_batch(bench, "a.jsonl", "file-x.jsonl", PAIRS[:5])
    save_batch(bench, "b.jsonl", "file-y.jsonl", PAIRS[5:])
    if removed:
        (bench.folder / removed).unlink()
    with pytest.raises(InputError, match=r"(?s)custom_id.*a folder of their own"):
        bench.read(bench.folder)


def test_logs_train_beside_peoples_references(bench):
    save_batch(bench, "in.jsonl", "out.jsonl")
    bench.write_pairs("test.jsonl", [(PROMPT.around("Cy: Hi."), "Cy greets.")])
    assert bench.read(bench.folder) == [*PAIRS, ("Cy: Hi.", "Cy greets.")]
    assert [file.split for file in bench.profile.files] == ["train", "test"]


def test_a_correction_may_have_the_prompt_that_was_found(bench):
    path = save(bench, "a.jsonl", (logged(asked(text), answer) for text, answer in PAIRS))
    corrections = bench.write_pairs("better.jsonl", [(PROMPT.around(PAIRS[0][0]), "Better.")])
    assert bench.read(path, corrections=str(corrections)) == [(PAIRS[0][0], "Better."), *PAIRS[1:]]


def test_a_teacher_gets_the_texts_whose_answers_were_cut_off(bench):
    save_batch(bench, "in.jsonl", "out.jsonl")
    save(bench, "out.jsonl", [result("request-0", PAIRS[0][1]), result("request-1", "Bob men", "length")])
    assert [row.targets for row in rows_of(bench, bench.folder, read_texts)] == [[PAIRS[0][1]], *[[]] * 9]


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_a_teacher_gets_no_request_with_an_image(bench, finish):
    records = [logged(asked(text), answer) for text, answer in PAIRS]
    parts = [{"type": "text", "text": PROMPT.around("Cy: Look.")}, {"type": "image_url", "image_url": {"url": "a.png"}}]
    records.append(logged([said("system", SYSTEM), said("user", parts)], "") | {"response": completion("Cy", finish)})
    rows = rows_of(bench, save(bench, "a.jsonl", records), read_texts)
    assert [row.source for row in rows] == [text for text, _ in PAIRS]


def test_half_a_batch(bench):
    save_batch(bench, "in.jsonl", "out.jsonl")
    rows = rows_of(bench, bench.folder / "in.jsonl")
    assert [(row.source, row.targets, row.origin) for row in rows] == [(text, [], Origin.DATA) for text, _ in PAIRS]
    with pytest.raises(InputError, match="no requests"):
        bench.read(bench.folder / "out.jsonl")


def test_a_model_gets_the_texts_that_it_was_trained_on(bench):
    text, inputs = PAIRS[0][0], Inputs(columns=["text"])
    one_request = save(bench, "a.jsonl", [request("1", text)])
    whole_prompts = save(bench, "b.jsonl", [{"prompt": PROMPT.around(text)}])
    for path in (one_request, whole_prompts):
        rows = InputFile(DataSettings(path=str(path)), bench.summaries, inputs, PROMPT).rows()
        assert [row.source for row in rows] == [text]
    assert sources_of([PROMPT.around(text)], DataSettings(), bench.summaries, inputs, PROMPT) == [text]


def test_chats_for_fine_tuning_lose_their_prompt_unless_the_model_learnt_it(bench):
    path = save(bench, "a.jsonl", ({"messages": [*asked(text), said("assistant", answer)]} for text, answer in PAIRS))
    assert bench.read(path) == PAIRS
    assert bench.profile.prompt == PROMPT
    assert {row.origin for row in rows_of(bench, path)} == {Origin.DATA}
    rows = InputFile(DataSettings(path=str(path)), bench.summaries, Inputs(columns=["user"])).rows()
    assert next(rows).source == PROMPT.around(PAIRS[0][0])


@pytest.mark.parametrize(
    ("header", "settings"), [("input,output", {}), ("request,response", {"source": "request", "target": "response"})]
)
def test_an_ordinary_table_is_no_log(bench, header, settings):
    path = bench.write("a.csv", f"custom_id,model,{header}\n1,big,Summarize: a,Summary: b\n2,big,Summarize: c,d\n")
    rows = rows_of(bench, path, **settings)
    assert [(row.source, *row.targets) for row in rows] == [("Summarize: a", "Summary: b"), ("Summarize: c", "d")]
    assert {row.origin for row in rows} == {Origin.DATA}


def test_a_labelled_table_says_who_wrote_each_row(bench):
    path = bench.write("a.csv", f"text,summary,written_by,teacher_summary\nab,s,teacher,\ncd,t,,{'long ' * 30}\n")
    assert [row.origin for row in rows_of(bench, path)] == [Origin.TEACHER, Origin.DATA]


@pytest.mark.parametrize("person", ["person", "human", "Human"])
def test_a_word_for_people_does_not_make_the_teachers_rows_pass_for_theirs(bench, person):
    path = bench.write("a.csv", f"text,summary,written_by\nab,s,teacher\ncd,t,{person}\n")
    assert [row.origin for row in rows_of(bench, path)] == [Origin.TEACHER, Origin.DATA]


@pytest.mark.parametrize("writers", [["Teacher"], ["teacher", "student"], ["teacher", "correction"]])
def test_a_schools_table_has_no_model_written_rows(bench, writers):
    pairs = zip(bench.pairs(100), writers * 100, strict=False)
    bench.split(save(bench, "a.jsonl", ({"text": a, "summary": b, "written_by": who} for (a, b), who in pairs)))
    assert bench.profile.origins == {"data": 100}
    assert not any(is_by_teacher(columns_of(row)) for row in bench.splits.with_columns("test"))


@pytest.mark.parametrize("classes", [[0, 1], ["spam", "ham"]])
def test_a_classifiers_targets_are_no_summaries_for_a_teacher(bench, classes):
    path = save(bench, "a.jsonl", ({"text": text, "target": classes[n % 2]} for n, (text, _) in enumerate(PAIRS)))
    assert not any(row.targets for row in rows_of(bench, path, read_texts))
    assert all(row.targets for row in rows_of(bench, path, read_texts, target="target"))


@pytest.mark.parametrize(("content", "texts"), [(b"a\rb\r", ["a", "b"]), (b"a\rb\nc\n", ["a\rb", "c"])])
def test_a_carriage_return_ends_a_text_only_where_no_line_feed_does(bench, content, texts):
    assert [row.source for row in rows_of(bench, bench.write("a.txt", content), read_texts)] == texts
