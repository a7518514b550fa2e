"""A version's stored report, model card and descriptions follow its votes and its role."""

from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest
import report_cases
import reviews

from gistline_core.inference.manifest import Guard
from gistline_core.promotion.champion import apply_verdict, promote_by_hand, roll_back
from gistline_core.promotion.tries import record_try
from gistline_core.promotion.verdict import Rival, Verdict
from gistline_core.registry.forgetting.erasers import eraser_for
from gistline_core.registry.forgetting.traces import find_traces
from gistline_core.registry.labels import sampled_rows
from gistline_core.registry.version import MODEL_CARD_FILE, REPORT_FILE
from gistline_core.registry.votes import Vote, VoteStore
from gistline_core.report.digest import DIGEST_FILE
from gistline_core.report.mlflow_log import log_to_mlflow
from gistline_core.report.pages import write_page
from gistline_core.report.refresh import refresh

FIRST = Rival(kind="untuned")
FOUND = "People found 25% of its summaries wrong: 10 of the 40 that they read (so very likely 13% to 41% of all)."


@pytest.fixture
def add_run(registry, name, champion, tmp_path):
    """Registers a version, applies the gate's verdict to it, and stores its report as a run does."""

    def add(score=52, rival=FIRST, beams=1, **options):
        guard = options.get("guard")
        version = reviews.add_version(registry, name, champion.model_dir, [], {"num_beams": beams}, guard=guard)
        contents = report_cases.training(tmp_path, {"score": score}, rival=rival, model=str(version), **options)
        contents = replace(contents, verdict=apply_verdict(registry, version, contents.verdict))
        config = {"parameters": contents.parameters.model_dump(mode="json")}
        log_to_mlflow(registry, contents, write_page(contents, tmp_path), config, "run")
        return version

    yield add
    registry.client.delete_registered_model(name)  # other tests may expect a run behind each registered version


def stored(registry, version):
    """The version's report, its model card and its description."""
    description = registry.client.get_model_version(version.name, str(version.version)).description
    return [unescape(registry.read_file(version, file).decode()) for file in (REPORT_FILE, MODEL_CARD_FILE)] + [
        description
    ]


def vote(registry, version, count=40, wrong=10):
    """Labels the least confident rows, of which the very least are wrong."""
    rows = sorted(sampled_rows(registry, version), key=lambda row: row.record["confidence"])[:count]
    with VoteStore(registry, version).changing() as polls:
        polls.faithfulness.votes = [
            Vote(row=row.id, reviewer="a", choice="wrong" if number < wrong else "right")
            for number, row in enumerate(rows)
        ]
    refresh(registry, version)


def test_votes_lead_in_a_version_and_its_twin_until_they_are_undone(add_run, registry):
    version = add_run()
    twin = add_run(rival=Rival(kind="champion", name=str(version)), score=45, guard=Guard(threshold=25))
    before = stored(registry, version)
    assert "rests on the judge's doubts about 60 summaries, and not on people's labels" in before[0]

    vote(registry, version)
    for text in stored(registry, version) + stored(registry, twin):
        assert FOUND in text
        assert "That is an estimate" not in text
    for text in stored(registry, version)[:2]:
        assert "The judge doubted 9 of the 10 wrong and 0 of the 30 right summaries" in text
    page = stored(registry, twin)[0]
    assert "rests on people's labels of 40 summaries. The confidence is the model's own" in page
    assert "At the guard's threshold of 25 it answers 88%, and 14% of those are wrong." in page

    file = Path(registry.files(version), REPORT_FILE)
    inode = file.stat().st_ino
    refresh(registry, version)
    assert file.stat().st_ino == inode

    vote(registry, version, count=0)
    assert stored(registry, version) == before


@pytest.mark.slow
def test_a_promotion_by_hand_and_a_rollback_reach_both_versions(add_run, registry, name):
    first = add_run()
    second = add_run(score=34, rival=Rival(kind="champion", name=str(first)), beams=2)
    assert "Not promoted" in stored(registry, second)[0]
    assert f"{first} passed its test" in registry.client.get_registered_model(name).description

    refresh(registry, promote_by_hand(registry, str(second)))
    assert "Not promoted" not in stored(registry, second)[0]
    assert all(f"{second} is in use, because a person chose it" in text for text in stored(registry, second))
    assert all(f"{first} is no longer in use" in text for text in stored(registry, first))
    assert f"{second} is in use" in registry.client.get_registered_model(name).description

    registry.client.update_registered_model(name, "Our own words.")
    withdrawn, _ = roll_back(registry, name)
    refresh(registry, withdrawn)
    assert all(f"{second} was withdrawn from use" in text for text in stored(registry, second))
    assert all(f"{first} passed its test, and is now in use" in text for text in stored(registry, first))
    assert registry.client.get_registered_model(name).description == "Our own words."


def test_mlflow_lists_the_models_own_scores_first(add_run, registry):
    names = sorted(registry.client.get_run(add_run().mlflow_run_id).data.metrics)
    own = [name for name in names if "base" not in name]
    assert names[: len(own)] == own != names
    assert not any("/" in name for name in names)


@pytest.mark.slow
def test_what_is_forgotten_or_was_never_quoted_stays_out(add_run, registry, tmp_path):
    version = add_run()
    page = Path(registry.files(version), REPORT_FILE)
    assert eraser_for(page)(page, page, find_traces(["this is call 7"], [], [], list))
    vote(registry, version)
    assert FOUND in page.read_text()
    assert "call 7." not in page.read_text()
    assert "call 8." in page.read_text()

    private = add_run(beams=2, settings={"report.text": False})
    vote(registry, private)
    assert FOUND in stored(registry, private)[0]
    assert "lamps" not in "".join(stored(registry, private)) + registry.read_file(private, DIGEST_FILE).decode()


def test_an_older_report_gets_one_notice_and_is_otherwise_kept(add_run, registry):
    version = add_run(score=34)
    files = Path(registry.files(version))
    (files / DIGEST_FILE).unlink()
    (files / REPORT_FILE).write_text("<body>\n<main>\n<header>Not promoted</header></main>")
    (files / MODEL_CARD_FILE).write_text("---\ntags: []\n---\n\n# a@1\n\nIt is no better.\n")

    vote(registry, version)
    refresh(registry, promote_by_hand(registry, str(version)))
    page, card, description = stored(registry, version)
    assert registry.client.get_registered_model(version.name).description == description
    for text in (page, card, description):
        assert text.count("Promoted by hand") == text.count("People marked 10 of 40") == 1
    assert page.startswith("<body>\n<main>\n")
    assert page.endswith("<header>Not promoted</header></main>")
    assert card.startswith("---\ntags: []\n---\n\n# a@1\n")
    assert card.endswith("It is no better.\n")


def test_an_earlier_releases_attempts_are_hidden_and_kept(add_run, registry, name):
    version = add_run()
    attempt = '{"champion": null, "rows": [1]}'
    registry.client.set_registered_model_tag(name, "gistline.try.old", attempt)
    record_try(registry, version, Verdict(rival=FIRST, checks=[]))
    tags = registry.entry(name).tags
    assert "gistline.try.old" not in tags
    assert tags["mlflow.gistline.try.old"] == attempt
