"""A review at the gate, and the guard at the gate."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiny
from reviews import calls, store_predictions
from scipy.stats import binom

import gistline
from gistline_core.config import GateSettings, load_config
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Guard, Promise
from gistline_core.promotion.champion import apply_verdict, apply_votes, promote_by_hand, roll_back
from gistline_core.promotion.guards import verdict_on_new_guard, with_guard_check
from gistline_core.promotion.required_review import most_wrong, with_review_asked
from gistline_core.promotion.verdict import PromotionOn, Reviewed, Rival, Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import LabelSummary, labels_of, sampled_rows
from gistline_core.registry.pruning import delete_version, prunable
from gistline_core.registry.votes import Vote, VoteStore
from gistline_core.serving.review.questions import IsItRight
from gistline_core.serving.review.review import Review

UNTRAINED = {"train.max_steps": None, "train.num_train_epochs": 0}


def promising(max_error):
    promise = Promise(max_error=max_error, certainty=0.9, labels=60, answered=30, wrong=0, device="cpu")
    return Guard(threshold=50, promise=promise)


@pytest.fixture
def candidate(add_version):
    """Registers a model that is no twin of those with other numbers."""
    return lambda number, **changes: add_version(calls(40), decoding={"max_new_tokens": 50 + number}, **changes)


@pytest.fixture
def winning(champion, registry, name):
    """The verdict of a run whose model beats the present champion, if there is one."""

    def verdict():
        in_use = registry.champion(name)
        rival = Rival(kind="champion", name=str(in_use)) if in_use else Rival(kind="untuned")
        return Verdict(rival=rival, checks=champion.checks[:3])

    return verdict


@pytest.fixture
def judge(registry, winning):
    """Takes a winning model through the gate, as a run with these `gate` settings does."""

    def run(version, promote=True, **gate):
        verdict = with_guard_check(registry, version, with_review_asked(winning(), GateSettings(**gate)))
        return apply_verdict(registry, version, verdict.with_check(PromotionOn(passed=promote)))

    return run


@pytest.fixture
def vote(registry):
    """Votes on a version's sample from a row on: `r` for right, and `w` for wrong."""

    def cast(version, choices, start=0):
        rows = sampled_rows(registry, version)[start:]
        with VoteStore(registry, version).changing() as polls:
            for row, choice in zip(rows, choices, strict=False):
                polls.faithfulness.votes.append(
                    Vote(row=row.id, reviewer="a", choice="right" if choice == "r" else "wrong")
                )

    return cast


@pytest.mark.parametrize(("max_error", "fewest"), [(0.1, 29), (0.2, 14), (0.3, 9)])
def test_a_model_at_the_limit_passes_one_review_in_twenty_at_most(max_error, fewest):
    for votes in range(fewest, 300):
        allowed = most_wrong(votes, max_error, 0.05)
        assert binom.cdf(allowed, votes, max_error) <= 0.05 < binom.cdf(allowed + 1, votes, max_error)

    assert most_wrong(fewest - 1, max_error, 0.05) is None
    assert GateSettings(review_votes=fewest, max_error=max_error)
    with pytest.raises(InputError, match=f"takes {fewest} votes"):
        load_config(flags={"gate.review_votes": fewest - 1, "gate.max_error": max_error})
    with pytest.raises(InputError, match="also set review_votes"):
        load_config(flags={"gate.max_error": max_error})


def test_a_candidate_waits_for_the_first_rows_whatever_a_rerun_asks(candidate, judge, vote, registry, name, cli):
    version = candidate(1)
    assert not judge(version, promote=False, review_votes=20).first(Reviewed)
    assert judge(version, review_votes=14).waits
    assert prunable(registry, name) == []

    vote(version, "r" * 30, start=1)
    assert apply_votes(registry, name) == []
    rerun = judge(version)
    assert (rerun.first(Reviewed).votes, rerun.first(Reviewed).votes_needed) == (13, 14)
    assert len(registry.get(str(version)).verdicts) == 2
    for action in (("list", name), ("show", version)):
        assert f"has 13 of 14 votes. Run: gistline review {version}" in " ".join(cli("models", *action).out.split())
    assert cli("models", "list", name, "--json").json[0]["waiting"] == {"votes_needed": 14, "champion": None}

    vote(version, "r")
    assert judge(version, review_votes=40).promoted
    assert registry.champion(name).waiting is None


def test_a_refusal_is_made_once_and_outlasts_the_votes_and_the_version(candidate, judge, vote, registry, name):
    version = candidate(1)
    judge(version, review_votes=30)
    vote(version, "www" + "r" * 27)
    with ThreadPoolExecutor(3) as pool:
        decisions = list(pool.map(lambda _: apply_votes(Registry.for_tracker(), name), range(3)))
    (refusal,) = (verdict for verdicts in decisions for verdict in verdicts)
    assert refusal.reason.startswith("People marked 3 of 30 summaries as wrong, too many to show")

    vote(version, "rrr")
    assert judge(version, review_votes=30, max_error=0.5).reason == refusal.reason
    assert judge(candidate(1, guard=Guard(threshold=0))).first_failed(Reviewed).wrong == 3
    for twin in registry.versions(name):
        assert delete_version(registry, twin)
    assert judge(candidate(1)).first_failed(Reviewed).wrong == 3
    assert registry.champion(name) is None


def test_a_model_within_the_limit_does_not_replace_a_clearly_truer_champion(candidate, judge, vote, registry, name):
    first, worse, equal = candidate(1), candidate(2), candidate(3)
    judge(first)
    vote(first, "r" * 30)
    for version, wrong in ((worse, 5), (equal, 4)):
        judge(version, review_votes=30, max_error=0.5)
        vote(version, "w" * wrong + "r" * (30 - wrong))
        (verdict,) = apply_votes(registry, name)
        assert verdict.first(Reviewed).worse_than == (str(first) if version is worse else None)
    assert registry.champion(name).version == equal.version


def test_waiting_candidates_do_not_pile_up(candidate, judge, vote, registry, name):
    begun, untouched, newest = candidate(1), candidate(2), candidate(3)
    judge(begun, review_votes=14)
    vote(begun, "r")
    judge(untouched, review_votes=14)
    judge(newest, review_votes=14)
    assert [version.version for version in prunable(registry, name)] == [untouched.version]

    vote(begun, "r" * 14)
    assert [verdict.promoted for verdict in apply_votes(registry, name)] == [True]
    assert f"since {begun} became the champion" in registry.get(str(newest)).reason
    assert judge(newest).waits

    promote_by_hand(registry, str(newest))
    assert not any(version.waiting for version in registry.versions(name))


def test_the_last_vote_does_not_replace_a_champion_that_was_set_in_mlflow(candidate, judge, vote, registry, name):
    version, other = candidate(1), candidate(2)
    judge(version, review_votes=14)
    vote(version, "r" * 14)
    registry.client.set_registered_model_alias(name, "champion", str(other.version))

    (verdict,) = apply_votes(registry, name)
    assert f"champion changed to {other}" in verdict.reason
    assert registry.champion(name).version == other.version
    assert judge(version).promoted


def test_a_sample_that_has_shrunk_is_judged_whole_or_not_at_all(candidate, judge, vote, registry, name):
    for number, rows, promoted in ((1, 13, False), (2, 14, True)):
        version = candidate(number)
        judge(version, review_votes=30)
        store_predictions(registry, version, calls(rows))
        vote(version, "r" * rows)
        assert [verdict.promoted for verdict in apply_votes(registry, name)] == [promoted]


def test_the_judge_is_held_against_the_vote_that_it_could_not_sway(add_version, registry):
    version = add_version([calls(1)[0] | {"faithfulness": 5}])
    review = Review(IsItRight(registry, version))
    row = review.resume("a")["row"]["id"]
    for answer in ("right", "wrong", "wrong"):
        review.undo("a", row)
        review.vote("a", row, answer, incomplete=False)

    summary = LabelSummary.of(labels_of(registry, version))
    assert summary.wrong.count == 1
    assert summary.judge.wrong_doubted is None
    assert summary.judge.right_doubted.count == 1


def test_a_promise_is_held_against_the_summaries_that_the_guard_lets_through(add_version, vote, cli, monkeypatch):
    rows = [row | {"withheld": number < 10} for number, row in enumerate(calls(40))]
    version = add_version(rows, guard=promising(0.2))
    vote(version, ["w" if row.record["withheld"] else "r" for row in sampled_rows(Registry.for_tracker(), version)])
    monkeypatch.setattr("gistline_core.serving.review.app.serve", lambda review, listener, token: listener.close())

    assert "lets through is under the limit of 20%: 0 of 30" in cli("review", version, "--port", 0).out
    assert "at most 20% of those answers" in " ".join(cli("models", "show", version).out.split())
    assert cli("models", "show", version, "--json").json["guard"]["threshold"] == 50


def test_a_champions_guard_and_promise_are_kept(candidate, judge):
    assert judge(candidate(1, guard=Guard(threshold=0))).promoted
    assert judge(candidate(2)).promoted
    assert judge(candidate(3, guard=Guard(threshold=60))).promoted

    unguarded = judge(candidate(4), review_votes=14)
    assert not unguarded.may_promote
    assert "guard.threshold=N" in unguarded.reason
    assert judge(candidate(5, guard=promising(0.1))).promoted

    assert "guard.max_error=0.1" in judge(candidate(6, guard=Guard(threshold=99))).reason
    assert not judge(candidate(7, guard=promising(0.2))).promoted
    assert judge(candidate(8, guard=promising(0.1))).promoted


def test_only_a_run_that_asks_for_it_changes_the_champions_guard(candidate, judge, winning, registry, name):
    def is_promoted(version, settings):
        verdict = verdict_on_new_guard(registry, version, winning(), load_config(flags=settings).parameters)
        return verdict is not None and apply_verdict(registry, version, verdict).promoted

    asks = {"guard.threshold": 60}
    plain, guarded = candidate(1), candidate(1, guard=Guard(threshold=60))
    promised, stricter = candidate(1, guard=promising(0.1)), candidate(1, guard=Guard(threshold=70))
    judge(plain)
    assert not is_promoted(candidate(2, guard=Guard(threshold=60)), asks | UNTRAINED)
    assert is_promoted(guarded, asks)
    assert not is_promoted(plain, UNTRAINED)
    assert is_promoted(promised, {"guard.max_error": 0.1} | UNTRAINED)
    assert not is_promoted(guarded, asks)
    assert not is_promoted(stricter, {"guard.threshold": 70})

    roll_back(registry, name)
    assert not is_promoted(promised, {"guard.max_error": 0.1} | UNTRAINED)
    assert is_promoted(stricter, {"guard.threshold": 70} | UNTRAINED)
    assert is_promoted(plain, {"guard.threshold": "off"} | UNTRAINED)


@pytest.mark.slow
@pytest.mark.usefixtures("lean_runs")
def test_a_run_waits_a_table_decides_and_a_guard_comes_into_use(summarize, cli, registry, name, orders, monkeypatch):
    notices = []
    monkeypatch.setattr("steps.runtime.alerts.announce", lambda title, body: notices.append(f"{title}: {body}"))
    assert "only the 30 test rows" in summarize(settings={"gate.review_votes": 31}).refusal
    notices.clear()

    result = summarize(settings={"gate.review_votes": 14}).json
    assert (result["promoted"], result["champion"]) == (False, None)
    assert [(check["name"], check["waiting"]) for check in result["checks"] if not check["passed"]] == [
        ("reviewed", True)
    ]
    assert summarize().json["reason"] == result["reason"]
    (notice,) = notices
    assert f"{name}@1 waits for a review" in notice
    assert f"gistline review {name}@1" in notice

    rows = sampled_rows(registry, version := registry.get(f"{name}@1"))
    table = [{"source": row.source, "summary": row.summary, "faithful": True} for row in rows]
    taken = cli("review", version, "--labels", tiny.write_rows(Path("labels.jsonl"), table))
    assert f"{version} is now the champion" in taken.out
    assert "was promoted: People marked 0 of 14" in notices[1]
    assert "0 of 30" in registry.read_file(version, "model_card.md").decode()

    guard = tiny.QUICK | UNTRAINED | {"guard.max_error": 0.2, "score.judge": "off"}
    with pytest.raises(InputError, match="Give the same --data"):
        gistline.run("summarize", model=name, settings=guard)
    guarded = gistline.run("summarize", model=name, data=orders, settings=guard)
    assert (guarded.name, guarded.version, guarded.champion) == (name, 2, 2)
    assert "promises at most 20% wrong" in guarded.reason

    assert "lacks the guard" in cli("models", "rollback", name, "--reason", "Too strict").err
    assert "withdrawn from use" in registry.read_file(registry.get(f"{name}@2"), "model_card.md").decode()
