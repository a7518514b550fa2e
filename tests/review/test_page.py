"""The review's routes, over HTTP."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiny
from reviews import Reviewer, calls, serving, store_predictions

import gistline
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import labels_of, labels_of_sample, sampled_rows
from gistline_core.registry.votes import VOTES_FILE
from gistline_core.serving.review import review
from gistline_core.serving.review.questions import IsItRight


@pytest.fixture
def questions(cli, monkeypatch):
    """The question that a command line would serve."""

    def question(*arguments, settings=None):
        asked = []
        monkeypatch.setattr("gistline.cli.review._serve", lambda question, *_: asked.append(question))
        done = cli("review", *arguments, settings=settings)
        assert done.code == 0, done.err
        return asked[0]

    return question


def test_votes_reach_models_show_and_the_checks_come_only_after_a_vote(add_version, registry, cli):
    version = add_version(calls(12, "The caller wants {number} lamps. Zelda is calling."))
    assert cli("models", "show", version, "--json").json["review"] is None

    with serving(IsItRight(registry, version)) as server:
        reviewer = Reviewer(server)
        assert reviewer.state["last"] is None
        assert set(reviewer.state["row"]) == {"id", "summaries", "source"}
        marked = [stretch["text"] for stretch in reviewer.state["row"]["source"] if 0 in stretch["sentences"]]
        assert f"I want {reviewer.number} lamps." in marked

        while reviewer.state["row"]:
            assert reviewer.state["progress"]["result"] is None
            number = reviewer.number
            reviewer.vote("wrong" if number < 5 else "right", incomplete=number == 7)
            assert reviewer.state["last"]["checks"]["doubted"] == (None if number % 3 == 0 else number % 2 == 0)
        assert "5 of 12 summaries as wrong (42%; 95% interval 15% to 72%)" in reviewer.state["progress"]["result"]

    shown = cli("models", "show", version, "--json").json["review"]
    assert (shown["wrong"]["count"], shown["wrong"]["total"]) == (5, 12)
    assert shown["incomplete"]["count"] == 1
    text = " ".join(cli("models", "show", version).out.split())
    assert "doubted 2 of the 3 wrong and 2 of the 5 right summaries that it read. It did not read the other 4." in text
    assert "lamps" not in Path(registry.files(version), VOTES_FILE).read_text()


def test_the_sample_is_shuffled_by_the_sources_alone_and_has_no_row_that_was_learnt(add_version, registry):
    learnt = {"source": next(tiny.order_rows(1))["text"], "targets": ["x"], "prediction": "x"}
    version = add_version([*calls(20), learnt, *calls(2)])
    order = [row.source for row in sampled_rows(registry, version)]
    assert sorted(order) == sorted(row["source"] for row in calls(20))
    assert order != [row["source"] for row in calls(20)]

    store_predictions(registry, version, [row | {"faithfulness": 1} for row in reversed(calls(20, "Other."))])
    assert [row.source for row in sampled_rows(registry, version)] == order


def test_a_reviewer_comes_back_after_a_restart_and_undoes_only_their_own_votes(add_version, registry):
    version = add_version(calls(8))
    with serving(IsItRight(registry, version)) as server:
        anna, ben = Reviewer(server), Reviewer(server)
        first = anna.state["row"]
        anna.vote("wrong")
        anna.send("/vote", row=first["id"], answer="wrong")  # as when a response was lost
        anna.vote("right")
        ben.vote("right")
        ben.send("/undo", row=first["id"])
        assert len(labels_of(registry, version)) == 3

    with serving(IsItRight(Registry.for_tracker(), version)) as server:
        back = Reviewer(server, anna.id)
        assert back.state["row"] == anna.state["row"]
        back.undo()
        back.undo()
        assert back.state["row"] == first
        assert back.state["last"] is None
    assert [label.faithful for label in labels_of(registry, version)] == [True]


def test_reviewers_on_two_servers_share_the_rows_and_lose_no_vote(add_version, registry):
    version = add_version(calls(28))

    def work(reviewer):
        numbers = []
        for _ in range(6):
            numbers.append(reviewer.number)
            reviewer.vote("right")
        return numbers

    with serving(IsItRight(registry, version)) as one, serving(IsItRight(Registry.for_tracker(), version)) as other:
        reviewers = [Reviewer(server) for server in (one, one, other, other)]
        with ThreadPoolExecutor(4) as pool:
            numbers = [number for own in pool.map(work, reviewers) for number in own]
        assert len(set(numbers)) == len(labels_of(registry, version)) == 24
        assert Reviewer(one).number in {reviewer.number for reviewer in reviewers}  # no other row is left


def test_an_abandoned_row_goes_to_the_next_reviewer(add_version, registry, monkeypatch):
    with serving(IsItRight(registry, add_version(calls(5)))) as server:
        gone = Reviewer(server)
        assert Reviewer(server).number != gone.number
        later = time.time() + review.CLAIM_SECONDS + 1
        monkeypatch.setattr(review.time, "time", lambda: later)
        assert Reviewer(server).number == gone.number


def test_a_fixed_number_of_votes_is_of_the_first_rows_and_each_is_reported_once_it_is_stored(add_version, registry):
    version = add_version(calls(9))
    reports = []

    def report(progress):
        reports.append((progress.more, len(labels_of_sample(registry, version, 3))))

    with serving(IsItRight(registry, version), needed=3, after_vote=report) as server:
        reviewer = Reviewer(server)
        while reviewer.state["row"]:
            reviewer.vote("right")
    assert reports == [(2, 1), (1, 2), (0, 3)]


def test_a_rate_far_over_the_limit_settles_the_question(add_version, questions):
    with serving(questions(add_version(calls(15)), settings={"guard.max_error": 0.1})) as server:
        reviewer = Reviewer(server)
        for _ in range(10):
            assert reviewer.state["progress"]["more"] > 0
            reviewer.vote("wrong")
    assert reviewer.state["progress"]["more"] == 0
    assert "is over the limit of 10%" in reviewer.state["progress"]["result"]


def test_a_comparison_is_blind_until_it_is_settled(add_version, questions, cli, name):
    older = add_version([*calls(40, "Lamps."), *calls(2, "The same.", start=40)])
    newer = add_version([*calls(2, "The same.", start=40), *calls(35, start=5), *calls(3, start=50)], prefix="other: ")
    question = questions(older, newer)
    assert len(question.items) == 35
    assert question.items == questions(newer, older).items

    sides = []
    with serving(question) as server:
        reviewer = Reviewer(server)
        reviewer.vote("tie")
        forecast = reviewer.state["progress"]["more"]
        while reviewer.state["progress"]["more"]:
            sides.append("second" if reviewer.summaries[0] == "Lamps." else "first")
            reviewer.vote(sides[-1])
            if len(sides) < 9:
                assert reviewer.state["progress"]["more"] == forecast - len(sides)
    assert 5 <= sides.count("first") <= 14
    assert not [word for word in (name, "better", "worse", "doubted") if word in "".join(reviewer.responses[:-1])]
    assert reviewer.state["progress"]["result"].startswith(f"People prefer {newer} to {older}.")

    (preference,) = cli("models", "show", newer, "--json").json["preferences"]
    assert [preference[key] for key in ("rival", "better", "worse", "ties")] == [str(older), 19, 0, 1]
    assert preference["p_value"] == pytest.approx(2 / 2**19)


def test_a_rival_without_those_test_rows_is_run_on_them(add_version, questions, champion):
    source = "well hello. send one blue clock, and be quick about it."
    version = add_version([{"source": source, "targets": ["x"], "prediction": "Ours."}])
    (theirs,) = gistline.load("orders").predict([source])
    for arguments in ((version, "orders@1"), (champion.model_dir, version)):
        (item,) = questions(*arguments).items
        assert set(item.summaries) == {"Ours.", theirs}


def test_the_incumbent_is_a_named_column_or_else_the_teacher(add_version, questions, cli):
    plain, beside, instead = calls(3)
    rows = [
        plain | {"today": "From the column."},
        beside | {"teacher_summary": "From the teacher."},
        instead | {"written_by": "teacher", "targets": ["From the logs."]},
    ]
    version = add_version(rows)

    def rival_texts(question):
        return {text for item in question.items for text in item.summaries if text.startswith("From")}

    assert rival_texts(questions(version, "incumbent")) == {"From the teacher.", "From the logs."}
    assert rival_texts(questions(version, settings={"gate.incumbent": "today"})) == {"From the column."}
    assert "no text in a column 'other'" in cli("review", version, settings={"gate.incumbent": "other"}).refusal


def test_only_this_machine_or_the_token_is_let_in_and_a_bad_request_changes_nothing(add_version, registry):
    question = IsItRight(registry, version := add_version(calls(3)))
    body = {"reviewer": "a" * 16, "row": question.items[0].id, "answer": "right"}
    with serving(question) as server:
        assert "script-src 'self'" in server.get("/").headers["Content-Security-Policy"]
        assert server.get("/", headers={"Host": "other.example"}).status_code == 403
        assert server.post("/vote", body, headers={"Origin": "http://other.example"}).status_code == 403
        for change in ({"reviewer": "table"}, {"row": "none"}, {"answer": "tie"}, {"incomplete": "perhaps"}):
            assert server.post("/vote", body | change).status_code == 400
        assert server.post("/vote", data=json.dumps(body) + " " * 20_000).status_code == 413

    with serving(question, token="secret") as server:
        assert server.get("/").status_code == 401
        assert server.get("/page.js").status_code == 200
        for route in ("/next", "/vote", "/undo"):
            assert server.post(route, body).status_code == 401
        assert labels_of(registry, version) == []
        assert server.post("/vote", body, headers={"Authorization": "Bearer secret", "Host": "other.example"}).ok
    assert len(labels_of(registry, version)) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody"], "No model is registered as nobody"),
        (["some/folder"], "Only a registered version"),
        (["orders", "orders@1"], "wrote the same summary"),
        (["orders", "incumbent"], "no summary by an incumbent or a teacher"),
        (["orders", "orders", "--labels", "labels.csv"], "Name one model"),
        (["orders", "--set", "generate.num_beams=2"], "its stored decoding"),
    ],
)
def test_a_mistake_is_refused(cli, champion, arguments, cause):
    assert cause in cli("review", *arguments).refusal
