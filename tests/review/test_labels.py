"""Labels from a table, and what becomes of a version's votes."""

import csv
import shutil
from pathlib import Path

import pytest
import tiny
from reviews import calls, store_predictions
from stored_example import EXAMPLES, unpack

import gistline
from gistline.pruning import Unneeded
from gistline_core.data.forgotten import Forgotten, HashedText
from gistline_core.inference.records import Inputs
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import keep_labelled_rows, labels_of
from gistline_core.registry.pruning import delete_version, losing_votes
from gistline_core.registry.votes import ROWS_FILE, VOTES_FILE, VoteStore
from gistline_core.report.status import Status
from gistline_core.serving.review.questions import IsItRight
from gistline_core.serving.review.review import Review

NEW = "well hello, Quenby here. send one blue clock, and be quick about it."


def table(rows, header=("source", "summary", "faithful"), **dialect):
    with Path("labels.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return "labels.csv"


def judged(predictions, *verdicts):
    return [[row["source"], row["prediction"], verdict] for row, verdict in zip(predictions, verdicts, strict=True)]


def verdicts_of(registry, version):
    return {label.source: label.faithful for label in labels_of(registry, version)}


def test_a_table_is_read_as_spreadsheets_save_it_and_taken_once(add_version, registry, cli):
    version = add_version(predictions := calls(9, "It's {number} lamps."))
    rows = judged(predictions, "TRUE", " Yes", "1", "right", "FALSCH", "no", "0.0", "Wrong", "")
    rows[0][1] = rows[0][1].replace(" ", "  ").replace("'", "’") + "\r\n"
    first = cli("review", version, "--labels", table(rows, ("Source", "Summary", "Faithful "), delimiter=";"))
    assert "8 new" in first.out
    assert "1 × no judgment (labels.csv, line 11)" in first.out
    assert verdicts_of(registry, version) == {row["source"]: number < 4 for number, row in enumerate(predictions[:8])}

    stored = Path(registry.files(version), VOTES_FILE).read_bytes()
    assert "0 new, 0 changed, 8 as before" in cli("review", version, "--labels", "labels.csv").out
    assert Path(registry.files(version), VOTES_FILE).read_bytes() == stored

    disputed = cli("review", version, "--labels", table(judged([predictions[0]] * 2, "no", "yes")))
    assert "1 changed" in disputed.out
    assert "both right and wrong" in disputed.out
    assert "People marked 5 of 8" in disputed.out

    row = {"source": rows[1][0], "summary": rows[1][1], "faithful": True, "incomplete": True}
    cli("review", version, "--labels", tiny.write_rows(Path("labels.jsonl"), [row]))
    assert [label.source for label in labels_of(registry, version) if label.incomplete] == [row["source"]]


def test_only_what_the_version_writes_for_new_sources_counts(add_version, registry, cli, monkeypatch):
    version = add_version(calls(2))
    learnt = next(tiny.order_rows(1))["text"]
    sources = [NEW, learnt, "good day, Wystan here. send one green chair by the end of the week."]
    rows = [[*pair, "no"] for pair in zip(sources, gistline.load("orders").predict(sources), strict=True)]
    rows += [[NEW, "A reference.", "yes"]]
    forgotten = Forgotten(texts={HashedText.of("Wystan")})
    monkeypatch.setattr("gistline_core.registry.label_table.all_forgotten", lambda registry: forgotten)

    out = cli("review", version, "--labels", table(rows)).out
    assert f"1 × a source that {version} was trained on (labels.csv, line 3)" in out
    assert "1 × forgotten (labels.csv, line 4)" in out
    assert f"1 × a summary that {version} does not write (labels.csv, line 5)" in out
    assert [(label.source, label.summary) for label in labels_of(registry, version)] == [tuple(rows[0][:2])]
    assert len(Path(registry.files(version), ROWS_FILE).read_text().splitlines()) == 1
    assert "read none of these" in " ".join(cli("models", "show", version).out.split())


def test_new_rows_reach_the_curve_and_the_versions_judge(add_version, registry, cli, tiny_model):
    version = add_version([])
    config = {"parameters": {"score": {"judge": str(tiny_model("judge"))}}}
    registry.client.log_dict(version.mlflow_run_id, config, "config.json")
    (output,) = gistline.load("orders").run([NEW])
    cli("review", version, "--labels", table([[NEW, output.text, "no"]]))
    status = Status.of(registry, version)
    assert status.labelled == [(pytest.approx(output.confidence, abs=0.1), True)]
    assert status.people.judge.unread == 0


def test_the_output_of_predict_is_read_by_its_prediction_and_the_models_columns(add_version, registry, cli):
    (row,) = calls(1)
    inputs = Inputs(columns=["title", "text"], template="{title} {text}")
    version = add_version([row], inputs=inputs)
    cells = [*row["source"].split(" ", 1), "A reference.", row["prediction"], "no"]
    assert (
        "1 new"
        in cli(
            "review", version, "--labels", table([cells], (*inputs.columns, "summary", "prediction", "faithful"))
        ).out
    )
    assert "1 changed" in cli("review", version, "--labels", table(judged([row], "yes"))).out


def test_a_masked_model_takes_labels_only_with_its_function_and_stores_them_masked(add_version, registry, cli):
    version = add_version(calls(1), preprocess="mask")
    Path("masks.py").write_text("def mask(text):\n    return text.replace('Quenby', 'someone')\n")
    masked = NEW.replace("Quenby", "someone")
    labels = table([[NEW, *gistline.load("orders").predict([masked]), "yes"]])
    assert "data.preprocess" in cli("review", version, "--labels", labels).refusal
    assert cli("review", version, "--labels", labels, settings={"data.preprocess": "masks.py:mask"}).code == 0
    assert verdicts_of(registry, version) == {masked: True}
    assert "Quenby" not in Path(registry.files(version), ROWS_FILE).read_text()


def test_a_faulty_table_is_refused_whole(add_version, registry, cli):
    version = add_version(calls(2))
    review = ("review", version, "--labels")
    assert "line 3: faithful is 'maybe'" in cli(*review, table(judged(calls(2), "yes", "maybe"))).refusal
    assert "no column `faithful`" in cli(*review, table(judged(calls(1), "yes"), ("source", "summary", "ok"))).refusal
    assert "does not write" in cli(*review, table(judged(calls(1, "Other."), "yes"))).refusal
    assert "has no label" in cli(*review, table([])).refusal
    half = judged([*calls(1), *calls(1, "Other.", start=1)], "yes", "no")
    assert "for 1 of its 2 sources" in cli(*review, table(half)).refusal
    guarded = table(
        [[*half[0], "false"], [half[1][0], "", "", "true"]], ("source", "prediction", "faithful", "withheld")
    )
    assert "guard.threshold=off" in cli(*review, guarded).refusal
    assert "missing.csv" in cli(*review, "missing.csv").refusal
    assert labels_of(registry, version) == []

    Path(registry.files(version), VOTES_FILE).write_text('{"format_version": 99}')
    assert "Upgrade gistline" in cli(*review, table(judged(calls(1), "yes"))).refusal
    Path(registry.files(version), VOTES_FILE).unlink()


def test_twins_share_their_labels_and_the_last_one_takes_them_along(add_version, registry, cli, name):
    first = add_version(calls(3))
    twin = add_version(calls(2, start=2), base_revision="again")
    other = add_version(calls(3), decoding={"num_beams": 2})
    cli("review", first, "--labels", table(judged(calls(2), "yes", "no")))
    cli("review", twin, "--labels", table(judged(calls(1, start=3), "no")))
    verdicts = verdicts_of(registry, first)
    assert len(verdicts) == 3
    assert verdicts_of(registry, twin) == verdicts
    assert verdicts_of(registry, other) == {}
    assert losing_votes(registry, [first, other]) == []
    reviewed = losing_votes(registry, [first, twin, other])
    assert Unneeded([], reviewed, [], []).descriptions() == [f"people's votes on {first}"]

    def prune(version):
        registry.client.set_model_version_tag(name, str(version.version), "gistline.reason", "Refused.")
        assert delete_version(registry, version)
        assert [path.name for path in Path(registry.files(version)).iterdir()] == ["predictions.jsonl"]

    VoteStore(registry, first).copy_to(twin)
    stale = registry.read_file(twin, VOTES_FILE)
    cli("review", first, "--labels", table(judged(calls(1), "no")))
    VoteStore(registry, twin).copy_to(first)
    assert registry.read_file(first, VOTES_FILE) != stale
    verdicts = verdicts_of(registry, first)

    prune(first)
    assert verdicts_of(registry, twin) == verdicts
    prune(twin)


def test_labels_that_were_kept_outlast_new_test_rows(add_version, registry, cli):
    version = add_version(calls(3))
    cli("review", version, "--labels", table(judged(calls(2), "yes", "no")))
    labels = labels_of(registry, version)
    keep_labelled_rows(registry, version)
    store_predictions(registry, version, calls(3, start=1))
    assert labels_of(registry, version) == labels


def test_a_vote_counts_after_its_row_was_replaced_but_not_after_it_was_forgotten(add_version, registry, monkeypatch):
    version = add_version(calls(2))
    review = Review(IsItRight(registry, version))
    store_predictions(registry, version, calls(2, start=5))
    forgotten = Forgotten(texts={HashedText.of("call 1")})
    monkeypatch.setattr("gistline_core.registry.votes.all_forgotten", lambda registry: forgotten)
    for row in review.items:
        review.vote("a" * 16, row, "wrong", incomplete=False)
    assert verdicts_of(registry, version) == {calls(1)[0]["source"]: False}


@pytest.mark.parametrize("release", ["format_1", "release_2"])
def test_an_old_version_is_reviewed_and_its_votes_move_with_the_store(release, tmp_path, monkeypatch, cli):
    store = unpack(EXAMPLES / f"{release}.tar.xz", tmp_path) / "store"
    monkeypatch.setenv("ZENML_CONFIG_PATH", str(store))
    registry = Registry.for_tracker()
    review = Review(IsItRight(registry, registry.get("orders")))
    review.vote("a" * 16, review.resume("a" * 16)["row"]["id"], "wrong", incomplete=False)

    monkeypatch.setenv("ZENML_CONFIG_PATH", str(shutil.move(store, tmp_path / "moved")))
    assert cli("models", "show", "orders", "--json").json["review"]["wrong"]["count"] == 1
    assert cli("models", "show", "orders@1", "--json").json["review"] is None


@pytest.mark.slow
def test_forget_takes_a_labelled_row_and_its_label(add_version, registry, cli):
    tested = {"source": "Zebedee Quillfeather wants two lamps.", "targets": ["Lamps."], "prediction": "Two lamps."}
    version = add_version([tested, *calls(1)])
    added = "hello, Zebedee Quillfeather again. send one blue clock, and be quick about it."
    rows = [[added, *gistline.load("orders").predict([added]), "yes"], *judged([tested, *calls(1)], "yes", "no")]
    assert "3 new" in cli("review", version, "--labels", table(rows)).out

    receipt = cli("forget", "--text", "Zebedee Quillfeather", "--yes", "--json").json
    assert not [line for line in receipt["not_reached"] if " holds " in line]
    assert not [path for path in Path(registry.files(version)).iterdir() if "Zebedee" in path.read_text()]
    assert verdicts_of(registry, version) == {calls(1)[0]["source"]: False}
    assert "2 × forgotten" in cli("review", version, "--labels", "labels.csv").out
