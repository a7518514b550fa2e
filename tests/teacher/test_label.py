"""`label`: its input, its prompts, its cache and its output."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import servers
import tiny
from chat_stand_in import completion, error, summary_of

import gistline
from gistline_core.batch.teacher.file_job import label_file
from gistline_core.batch.teacher.prompts import INSTRUCTION
from gistline_core.batch.teacher.teachers import chunks_by_length
from gistline_core.config import load_config
from gistline_core.data.forgotten import Forgotten
from gistline_core.home import stored
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import NoRegistry
from gistline_core.serving.service import Served, Service


@pytest.fixture
def as_training_reads(cli):
    def read(path="out.jsonl"):
        run = cli("data", path, "--rows")
        assert run.code == 0, run.err
        return [(row["source"], *row["targets"]) for row in map(json.loads, run.out.splitlines())]

    return read


def examples_in(request):
    return [message["content"] for message in request.body["messages"][1:-1]]


def test_each_row_is_written_in_order_and_equal_texts_are_sent_once(label, llm, texts, written):
    rows = [{"text": texts[0]}, {"text": texts[1], "summary": "mine"}, {"text": " ", "id": 7}, {"text": texts[0]}]
    result = label(path=tiny.write_rows(Path("rows.jsonl"), rows)).json
    assert llm.texts == [texts[0]]
    assert [row["summary"] for row in written()] == [summary_of(texts[0]), "mine", "", summary_of(texts[0])]
    assert [row["written_by"] for row in written()] == ["teacher", None, None, "teacher"]
    assert written()[2]["id"] == 7
    assert written()[0]["prompt_tokens"] == 30
    assert written()[0]["response_seconds"] > 0
    assert (result["had_summary"], result["labelled"], result["left_out"]) == (1, 2, {"no source": 1})


def test_a_table_of_nothing_but_numbers_is_not_sent(label, llm):
    Path("ids.csv").write_text("id\n1\n2\n")
    assert "has no texts" in label(path="ids.csv").refusal
    assert not llm.requests


def test_logged_requests_without_a_usable_answer_are_labelled(label, llm, texts, as_training_reads):
    asked = [f"Summarize this order:\n{text}" for text in texts]
    unusable = [completion("they", "length")[1], completion("", "content_filter")[1], error(500, "down")[1], None]
    responses = unusable + [completion("logged")[1]] * 8
    records = [
        {"request": {"model": "big", "messages": [{"role": "user", "content": message}]}, "response": response}
        for message, response in zip(asked, responses, strict=True)
    ]
    result = label(path=tiny.write_rows(Path("logs.jsonl"), records)).json
    assert (result["had_summary"], result["labelled"]) == (8, 4)
    assert sorted(llm.texts) == sorted(asked[:4])
    assert as_training_reads() == list(zip(texts, [*map(summary_of, texts[:4]), *["logged"] * 8], strict=True))


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.parquet"])
@pytest.mark.parametrize(
    ("source", "target", "named"),
    [("article", "highlights", False), ("Text", "Summary", False), ("body", "gist", True)],
)
def test_training_reads_the_output_unaided(label, texts, as_training_reads, source, target, named, output):
    rows = [{source: texts[0], target: "mine", "written_by": "Anna"}, {source: texts[1], target: ""}]
    settings = {"data.source": source, "data.target": target} if named else {}
    assert label(path=tiny.write_rows(Path("rows.jsonl"), rows), output=output, settings=settings).code == 0
    assert as_training_reads(output) == [(texts[0], "mine"), (texts[1], summary_of(texts[1]))]
    assert b"input_written_by" in Path(output).read_bytes()


def test_an_output_can_be_labelled_again(label, llm, texts, written):
    label(output="first.csv", settings={"teacher.max_requests": 5})
    assert label(path="first.csv").json["had_summary"] == 5
    assert {row["written_by"] for row in written()} == {"teacher"}
    assert not [column for column in written()[0] if column.startswith("input_")]


def test_texts_may_be_lines_or_files(label, cli, texts, as_training_reads):
    Path("lines.txt").write_text(f"{texts[0]}, and, so on\n{texts[1]}\n")
    label(path="lines.txt")
    assert [source for source, _ in as_training_reads()] == [f"{texts[0]}, and, so on", texts[1]]

    Path("folder").mkdir()
    documents = {"blood test.txt": f"hello.\n\n{texts[0]}", "other.txt": texts[1]}
    for file, text in (documents | {"README.txt": "These are orders."}).items():
        Path("folder", file).write_text(text)
    label(path="folder")
    assert as_training_reads() == [(text, summary_of(text)) for text in documents.values()]

    for path in ("lines.txt", "folder", "texts.jsonl"):
        assert "--teacher" in cli("--pipeline", "summarize", "--data", path, "--model", "none", "--dry-run").refusal


def test_splits_stay_apart_and_only_training_rows_are_examples(label, llm, cli, texts):
    data = tiny.write_orders(Path("orders"), train=2, validation=5, test=5)
    train = list(tiny.order_rows(2))
    tiny.write_rows(data / "train.jsonl", [*train, *({"text": text} for text in texts)])
    label(path=data)
    assert set(examples_in(llm.requests[0])) == {text for row in train for text in row.values()}
    assert cli("data", "out.jsonl", "--json").json["rows"] == {"train": 14, "validation": 5, "test": 5}


def test_a_mistyped_target_is_refused_unasked(label, llm, texts):
    assert "data.target" in label(settings={"data.target": "gist"}).refusal
    assert "{text}" in label(settings={"teacher.prompt": "Summarize."}).refusal
    assert "is the input itself" in label(output="texts.jsonl").refusal
    assert not llm.requests


def test_more_rows_change_no_example_and_other_references_do(label, llm, texts):
    def label_with(references, count):
        llm.requests.clear()
        rows = [*references, *({"text": text} for text in texts[:count])]
        return label(path=tiny.write_rows(Path("rows.jsonl"), rows)).json["requests"]

    references = list(tiny.order_rows(9))
    label_with(references, 4)
    examples = examples_in(llm.requests[0])
    assert len(examples) == 6

    assert label_with(references + list(tiny.order_rows(400, seed=9)), 5) == 1
    assert examples_in(llm.requests[0]) == examples
    assert label_with([row for row in references if row["text"] != examples[0]], 5) == 0
    assert label_with([row | {"summary": "in another style"} for row in references], 5) == 5


def test_the_users_prompt_is_sent_as_it_is_and_texts_are_masked_first(label, llm, name, written):
    Path("mask.py").write_text("def mask(text):\n    return text.replace('zorbek', 'someone')\n")
    rows = [{"text": "zorbek here, send one red lamp."}, {"text": "from zorbek", "summary": "zorbek wrote"}]
    tiny.write_rows(Path("rows.jsonl"), rows)
    label(path="rows.jsonl", settings={"data.preprocess": "mask.py:mask"})
    assert examples_in(llm.requests[0]) == ["from someone", "someone wrote"]

    label(path="rows.jsonl", settings={"data.preprocess": "mask.py:mask", "teacher.prompt": "{text}\nAs {json}"})
    assert llm.requests[1].body["messages"] == [
        {"role": "user", "content": "someone here, send one red lamp.\nAs {json}"}
    ]
    assert not [file for file in stored("teacher").iterdir() if "zorbek" in file.read_text()]
    assert written()[0]["text"] == rows[0]["text"]


def test_a_bad_answer_is_asked_for_once_more_and_never_again(label, llm, texts, written, only_rules):
    def respond(request):
        is_first = llm.texts.count(request.text) == 1
        return {
            texts[0]: completion("they ordered", "length"),
            texts[1]: completion("they ordered 70 lamps"),
            texts[2]: completion("I'm sorry, but I can't help with that."),
            texts[3]: completion("they ordered", "length") if is_first else None,
            texts[4]: completion("<think>Hm.</think> Here is a summary:\n\nthey ordered"),
        }.get(request.text)

    llm.respond = respond
    first = label(settings=only_rules).json
    assert first["left_out"] == {"cut off": 1, "doubtful": 1, "refused": 1}
    assert first["asked_again"] == 4
    assert [row["summary"] for row in written()[:5]] == ["", "", "", summary_of(texts[3]), "they ordered"]

    assert label(settings=only_rules).json["requests"] == 0
    for unchecked in ({"teacher.keep_doubtful": "true"}, {"score.judge": "off"}):
        assert label(settings=only_rules | unchecked).json["requests"] == 0
        assert written()[1]["summary"] == "they ordered 70 lamps"


def test_a_job_in_which_no_text_gets_a_label_fails(label, llm, texts, written):
    llm.respond = lambda request: completion("they", "length")
    fixed = {"teacher.options": "{max_tokens: 2, temperature: 0}"}
    assert f"{len(texts)} × cut off" in label(settings=fixed).refusal
    assert {row["left_out"] for row in written()} == {"cut off"}
    assert len(llm.requests) == len(texts), "the same request is not sent twice"


@pytest.mark.parametrize(
    ("system", "start", "sent"),
    [
        (
            "Summarize orders. The customer is {name}. Today is 2031-05-0{day}. Be brief.",
            "",
            "Summarize orders. Be brief.",
        ),
        ("You are a clerk.", "Summarize this order of account 40{number}:\n", INSTRUCTION),
    ],
)
def test_a_growing_log_pays_for_new_texts_and_sends_no_others_details(label, llm, texts, system, start, sent):
    def request(number):
        variables = {"name": "Abcdefghijkl"[number].upper() + "ora", "number": number, "day": 1 + number // 4}
        contents = {"system": system.format(**variables), "user": start.format(**variables) + texts[number]}
        messages = [{"role": role, "content": content} for role, content in contents.items()]
        return {"custom_id": str(number), "body": {"model": "big", "messages": messages}}

    for count in (4, 8, 12):
        assert label(path=tiny.write_rows(Path("log.jsonl"), map(request, range(count)))).json["requests"] == 4
    assert sorted(llm.texts) == sorted(texts)
    assert {request.body["messages"][0]["content"] for request in llm.requests} == {sent}


def test_a_prompt_that_is_only_the_text_asks_for_nothing(label, llm, texts):
    label(settings={"data.prompt": "{text}"})
    assert llm.requests[0].body["messages"][0]["content"] == INSTRUCTION


def test_a_dry_run_counts_the_second_attempts_that_are_due(label, llm, texts, only_rules):
    bad = {texts[0]: completion("they", "length"), texts[1]: completion("they ordered 70 lamps")}
    llm.respond = lambda request: bad.get(request.text)
    assert label(settings=only_rules | {"teacher.max_requests": len(texts)}).code == 2
    assert label("--dry-run", settings=only_rules).json["requests"] == 2
    assert label(settings=only_rules | {"teacher.max_requests": 2}).json["requests"] == 2


def test_a_local_teacher_starts_with_short_texts_and_gets_few_long_ones_at_once():
    chunks = chunks_by_length(["e" * 30, "d" * 6, "c" * 5, *"aaab"], most_rows=3, most_characters=10)
    assert list(chunks) == [["a", "a", "a"], ["b", "c" * 5], ["d" * 6], ["e" * 30]]


def test_the_judge_reads_each_answer_once(label, llm, texts, name):
    def respond(request):
        if request.body["model"] != "judge":
            return None
        claim = request.text.partition("<claim>")[2]
        return completion("No" if "never" in claim or "chair" in claim else "Yes")

    llm.respond = respond
    judge = {"score.judge": llm.url, "score.judge_model": "judge"}
    chairs = sum("chair" in text for text in texts)
    assert label(settings=judge).json["left_out"] == {"doubtful": chairs}
    llm.requests.clear()
    assert label(settings=judge).json["left_out"] == {"doubtful": chairs}
    assert all("Anna" in text for text in llm.texts), "only the judge's own trial is sent"


def test_a_dry_run_gives_the_cost_of_the_new_texts_and_sends_nothing(label, llm, texts):
    prices = {"cost.prompt_tokens": 2, "cost.completion_tokens": 10}
    plan = label("--dry-run", settings=prices).json
    assert plan["requests"] == len(texts)
    assert plan["cost"] == pytest.approx((2 * plan["prompt_tokens"] + 10 * plan["completion_tokens"]) / 1e6)
    assert not llm.requests
    assert not Path("out.jsonl").exists()

    label(settings={"teacher.max_requests": 5})
    assert label("--dry-run").json["requests"] == 7
    assert label(settings=prices).json["cost"] == pytest.approx(7 * (2 * 30 + 10 * 7) / 1e6)


def test_a_line_that_a_kill_cut_short_costs_only_its_answer(label, llm, texts):
    before = set(stored("teacher").glob("*"))
    label()
    (cache,) = set(stored("teacher").glob("*")) - before
    cache.write_bytes(cache.read_bytes()[:-9])
    assert label().json["requests"] == 1
    assert label().json["requests"] == 0


def test_two_equal_jobs_pay_once(llm, texts, name):
    def run(output):
        flags = {"data.path": "texts.jsonl", "output": output, "score.judge": None}
        parameters = load_config(flags=flags | {"teacher.name": llm.url, "teacher.model": name}).parameters
        return label_file(parameters, NoRegistry(), Forgotten(), dry_run=False).teaching.labelled

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(run, ["one.jsonl", "other.jsonl"])) == [len(texts)] * 2
    assert sorted(llm.texts) == sorted(texts)


def test_a_local_model_and_its_server_teach_alike(label, champion, texts, written):
    settings = {"teacher.model": "null", "teacher.keep_doubtful": "true"}
    expected = gistline.load("orders").predict(texts)
    assert label(teacher="orders", settings=settings).json["requests"] == 0
    assert [row["summary"] for row in written()] == expected
    assert label(teacher="orders", settings=settings).json["answers"] == 0
    shortened = label(teacher="orders", settings=settings | {"generate.max_new_tokens": 2})
    assert f"{len(texts)} × cut off" in shortened.refusal
    assert "again" not in shortened.err

    with servers.in_a_thread(Service(Served("orders@1", load_predictor(Path(champion.model_dir))), None)) as server:
        assert label(teacher=f"{server.url}/v1", settings=settings).json["teacher"].startswith("orders@1 at http")
    assert [row["summary"] for row in written()] == expected
