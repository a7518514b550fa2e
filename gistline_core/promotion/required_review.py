"""The review that a gate can require: people judge the first rows of a version's sample, and their votes decide.

The number of votes is fixed before the first is cast, so the tests are plain exact ones.
"""

import json
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from gistline_core import migrations
from gistline_core.config import GateSettings
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Decoding
from gistline_core.promotion.verdict import Reviewed, Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import Label, labels_from_votes, labels_of, sampled_rows
from gistline_core.registry.version import TAG, Version
from gistline_core.registry.votes import VoteStore
from gistline_core.scoring.evaluation import PREDICTIONS_FILE

_REQUIREMENT_TAG = f"{TAG}review."


class Requirement(BaseModel):
    """The record of the review that a model must pass, or that has refused it.

    It is a tag on the registered name, and identifies the model by content. So it also holds for a version that differs
    only in its guard, and for a model that is pruned and then trained again.
    """

    fingerprint: str
    weights: str
    decoding: Decoding | None
    """None for a version that has no record of it, which only its fingerprint identifies."""
    check: Reviewed
    """The check as it was first asked for, or else the refusal."""

    def is_for(self, version: Version) -> bool:
        """Whether this is the version's requirement."""
        if version.manifest and (version.weights, version.manifest.decoding) == (self.weights, self.decoding):
            return True
        return version.fingerprint == self.fingerprint


def check_test_rows(gate: GateSettings, test_rows: int) -> None:
    """Raises an InputError if the gate asks for more votes than there are test rows."""
    if gate.review_votes and gate.review_votes > test_rows:
        raise InputError(
            f"gate.review_votes is {gate.review_votes:,}, and people can judge only the {test_rows:,} test rows.\n"
            "Ask for fewer votes, or hold out more rows with data.test_share."
        )


def with_review_asked(verdict: Verdict, gate: GateSettings) -> Verdict:
    """The gate's verdict, which waits for votes if the settings require them and all its checks have passed."""
    if not (gate.review_votes and verdict.promoted):
        return verdict
    return verdict.with_check(_without_votes(gate.review_votes, gate.error_limit, gate.level))


def store_sample(registry: Registry, version: Version, verdict: Verdict, predictions: Path) -> None:
    """Stores a new version's test predictions ahead of its report, if a review is to be held on them."""
    is_required = verdict.first(Reviewed) or _requirement_of(registry, version)
    if is_required and not registry.has_file(version, PREDICTIONS_FILE):
        registry.client.log_artifact(version.mlflow_run_id, str(predictions))


def with_votes(registry: Registry, version: Version, verdict: Verdict) -> Verdict:
    """The verdict with its review as the votes stand. The caller holds the lock on promotion.

    A model's first requirement is recorded, and holds whatever later runs ask for. So does a refusal, whatever becomes
    of the votes. A model that fails another check has no review.
    """
    asked = verdict.first(Reviewed)
    verdict = verdict.without(Reviewed)
    if not verdict.promoted:
        return verdict

    if not (requirement := _requirement_of(registry, version)):
        if not asked:
            return verdict
        decoding = version.manifest.decoding if version.manifest else None
        requirement = Requirement(
            fingerprint=version.fingerprint, weights=version.weights, decoding=decoding, check=asked
        )
        _record(registry, version.name, requirement)
    if not requirement.check.waiting:
        return verdict.with_check(requirement.check)

    check = _tally(registry, version, requirement.check, verdict.champion)
    if check.wrong is not None and not check.passed:
        _record(registry, version.name, requirement.model_copy(update={"check": check}))
    return verdict.with_check(check)


def most_wrong(votes: int, max_error: float, level: float) -> int | None:
    """The most "wrong" votes with which an exact binomial test shows a share under `max_error`. None if none would."""
    from scipy.special import bdtr

    fewest_refused = bisect_left(range(votes + 1), True, key=lambda wrong: bdtr(wrong, votes, max_error) > level)
    return fewest_refused - 1 if fewest_refused else None


def _without_votes(votes_needed: int, max_error: float, level: float) -> Reviewed:
    """The check before any vote. It waits, unless that many votes could never pass."""
    allowed = most_wrong(votes_needed, max_error, level)
    return Reviewed(
        passed=False,
        waiting=allowed is not None,
        votes_needed=votes_needed,
        max_error=max_error,
        level=level,
        most_wrong=allowed,
    )


def _tally(registry: Registry, version: Version, required: Reviewed, champion: str | None) -> Reviewed:
    """The check with the votes that are in. A sample that is too short, as after `forget`, is judged whole."""
    from scipy.special import bdtr

    rows = sampled_rows(registry, version)[: required.votes_needed]
    labels = labels_from_votes(rows, VoteStore(registry, version).polls().faithfulness.latest())
    check = _without_votes(len(rows), required.max_error, required.level)
    check.votes = len(labels)
    if check.most_wrong is None or len(labels) < len(rows):
        return check

    check.waiting = False
    check.wrong = sum(not label.faithful for label in labels)
    if champion:  # McNemar's exact test
        we_are_right = list(_disagreements(labels, labels_of(registry, registry.get(champion))))
        check.only_ours_wrong = we_are_right.count(False)
        check.only_theirs_wrong = we_are_right.count(True)
        if bdtr(check.only_theirs_wrong, len(we_are_right), 0.5) <= check.level:
            check.worse_than = champion
    check.passed = check.wrong <= check.most_wrong and not check.worse_than
    return check


def _disagreements(ours: list[Label], theirs: list[Label]) -> Iterator[bool]:
    """Yields whether ours is the right one, for each source of which only one model's summary is right."""
    is_theirs_right = {label.source: label.faithful for label in theirs}
    for label in ours:
        if is_theirs_right.get(label.source, label.faithful) != label.faithful:
            yield label.faithful


def _requirement_of(registry: Registry, version: Version) -> Requirement | None:
    """The recorded requirement for this version's model, or None."""
    for key, value in registry.entry(version.name).tags.items():
        if key.startswith(_REQUIREMENT_TAG):
            stored = migrations.REQUIRED_REVIEW.upgrade(json.loads(value), f"A review of {version.name}")
            if (requirement := Requirement(**stored)).is_for(version):
                return requirement
    return None


def _record(registry: Registry, name: str, requirement: Requirement) -> None:
    document = migrations.REQUIRED_REVIEW.stamp(requirement.model_dump(mode="json"))
    registry.client.set_registered_model_tag(name, _REQUIREMENT_TAG + requirement.fingerprint, json.dumps(document))
