"""Chat completions and the Responses API, with the real `openai` client."""

import json
from dataclasses import replace

import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from gistline_core.data.server_records import Answer, files_of, read_records
from gistline_core.inference.llm_prompt import LlmPrompt

TEXT = "hello again, kindly send one red lamp today, quickly please. thanks."
PROMPT = LlmPrompt(before="Give the gist of the order between the tags.\n<order>", after="</order>\nGist:")


def user(content):
    return {"role": "user", "content": content}


def client_of(server, key="none"):
    return openai.OpenAI(base_url=server.url + "/v1", api_key=key, max_retries=0)


def recorded(folder):
    return [answer for path in files_of(folder, Answer) for _, answer in read_records(path, Answer)]


def knowing(served, prompt):
    served.predictor.manifest = served.predictor.manifest.model_copy(update={"llm_prompt": prompt})
    return served


def test_a_chat_completion_with_and_without_streaming(start, answers):
    text = next(iter(answers))
    server = start(token="secret")
    chat = client_of(server, "secret").chat.completions
    earlier = [{"role": role, "content": "hello"} for role in ("system", "user", "assistant")]
    request = {"model": "any", "messages": [*earlier, user([{"type": "text", "text": text}])]}

    whole = chat.create(**request, temperature=0.7, max_tokens=4096, n=1, logprobs=False, tools=None, user="u7")
    ChatCompletion.model_validate(whole.to_dict())
    assert whole.model == "orders@1"
    assert whole.choices[0].message.content == answers[text]
    assert whole.usage.completion_tokens == len(answers[text].split())

    *chunks, last = chat.create(**request, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == answers[text]
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert last.usage == whole.usage

    assert chat.create(**request, max_tokens=2, max_completion_tokens=None).choices[0].finish_reason == "length"
    with pytest.raises(openai.AuthenticationError) as refused:
        client_of(server, "wrong").chat.completions.create(**request)
    assert refused.value.code == "invalid_api_key"


def test_a_response_with_and_without_streaming(start, answers, tmp_path):
    text = next(iter(answers))
    server = start(record=tmp_path)
    responses = client_of(server).responses

    whole = responses.create(model="gpt-4o", input=text, instructions="Be brief.", metadata={"ticket": "7"})
    Response.model_validate(whole.to_dict())
    assert whole.output_text == answers[text]
    assert whole.status == "completed"
    assert whole.metadata == {"ticket": "7"}
    assert whole.warnings == []
    assert server.post("/feedback", {"id": whole.id, "target": "better"}).ok

    with responses.stream(model="gpt-4o", input=[user([{"type": "input_text", "text": text}])]) as stream:
        events = list(stream)
        assert stream.get_final_response().usage == whole.usage
    assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == answers[text]
    assert [event.sequence_number for event in events] == list(range(len(events)))

    *_, last = responses.create(model="gpt-4o", input=text, max_output_tokens=2, stream=True)
    assert last.type == "response.incomplete"
    assert last.response.incomplete_details.reason == "max_output_tokens"
    assert last.response.output_text == "the customer"


def test_an_answer_ends_before_its_first_stop_sequence(start, tmp_path):
    chat = client_of(start(record=tmp_path)).chat.completions
    request = {"model": "any", "messages": [user(TEXT)], "max_tokens": 4}
    stopped = chat.create(**request, stop=[" a", " wants", ""])
    assert stopped.choices[0].message.content == "the customer"
    assert stopped.choices[0].finish_reason == "stop"
    assert stopped.usage.completion_tokens == 2
    assert recorded(tmp_path)[0].text == "the customer"

    first, _ = chat.create(**request, stop=" customer", stream=True)
    assert first.choices[0].delta.content == "the"
    assert chat.create(**request, stop="never").choices[0].finish_reason == "length"


def test_a_field_that_cannot_be_honoured_is_refused_by_name(start):
    client = client_of(start())

    def refused_field(create, **request):
        with pytest.raises(openai.BadRequestError) as refused:
            create(model="any", **request)
        assert refused.value.type == "invalid_request_error"
        assert refused.value.param in refused.value.body["message"]
        return refused.value.param

    for name, value in {
        "logprobs": True,
        "n": 2,
        "logit_bias": {"7": 100},
        "response_format": {"type": "json_object"},
        "tool_choice": "required",
        "modalities": ["text", "audio"],
        "stop": [7],
        "truncation": "disabled",
        "a_later_invention": 1,
    }.items():
        assert refused_field(client.chat.completions.create, messages=[user(TEXT)], extra_body={name: value}) == name

    sampling = {"top_k": 5, "min_p": 0.1, "repetition_penalty": 1.1}
    assert client.chat.completions.create(model="any", messages=[user(TEXT)], extra_body=sampling).choices

    for name, value in {"previous_response_id": "r1", "background": True, "tools": [{"type": "web_search"}]}.items():
        assert refused_field(client.responses.create, input=TEXT, **{name: value}) == name
    assert refused_field(client.responses.create, input=TEXT, text={"format": {"type": "json_object"}}) == "text.format"
    assert refused_field(client.responses.create, input=[user([{"type": "input_image", "file_id": "f"}])]) == "input"


def test_an_llms_name_is_accepted_and_another_version_is_not(start):
    client = client_of(start())
    for name in ("orders", "orders@1", "gpt-4o-mini", "text-bison@001", "claude-3-haiku@20240307"):
        assert client.responses.create(model=name, input=TEXT).model == "orders@1"
    for name in ("orders@7", "orders@latest", "tickets@1"):
        with pytest.raises(openai.NotFoundError, match="This server has orders@1") as refused:
            client.chat.completions.create(model=name, messages=[user(TEXT)])
        assert refused.value.code == "model_not_found"

    assert [model.id for model in client.models.list()] == ["orders", "orders@1"]
    assert client.models.retrieve("orders@1") == client.models.retrieve("orders")
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("orders@7")


def test_an_unknown_route_names_those_that_exist(start):
    with pytest.raises(openai.NotFoundError, match="POST /v1/chat/completions, POST /v1/responses, GET /v1/models"):
        client_of(start()).embeddings.create(model="any", input=TEXT)


def test_the_prompt_is_taken_off_once_and_before_masking(start, served, tmp_path):
    model = replace(knowing(served, PROMPT), preprocess=str.upper)  # which would hide the prompt
    server = start(record=tmp_path, model=model)
    client = client_of(server)
    for text in (TEXT, PROMPT.around(TEXT)):
        message = PROMPT.around(text)
        client.chat.completions.create(model="gpt-4o-mini", messages=[user(message)])
        client.responses.create(model="gpt-4o-mini", input=message)
        server.predict(message, {"text": message})
        assert [answer.source for answer in recorded(tmp_path)[-4:]] == [text.upper()] * 4


def test_the_client_learns_of_a_prompt_that_is_missing_or_has_drifted(start, served, caplog):
    responses = client_of(start(model=knowing(served, PROMPT))).responses
    (warning,) = responses.create(model="any", input=TEXT).warnings
    assert "does not have the prompt" in warning
    assert warning in caplog.text
    with pytest.raises(openai.BadRequestError, match=r"another prompt.*data\.prompt"):
        responses.create(model="any", input=PROMPT.before + TEXT)


def test_real_requests_are_answered_from_their_texts_alone(start, served, public_data, tmp_path):
    files = sorted((public_data / "openai-batch" / "requests").iterdir())
    bodies = [json.loads(line)["body"] for file in files for line in file.read_text().splitlines()[:2]]
    before, _, after = bodies[0]["messages"][-1]["content"].split("```")
    prompt = LlmPrompt(before=f"{before}```", after=f"```{after}", system=bodies[0]["messages"][0]["content"])
    chat = client_of(start(record=tmp_path, model=knowing(served, prompt))).chat.completions
    for body in bodies:
        chat.create(**body)
    texts = [body["messages"][-1]["content"].split("```")[1].strip() for body in bodies]
    assert [answer.source for answer in recorded(tmp_path)] == texts
