"""The tags that say how a version stands with the gate: its dated verdicts, and any wait for a review."""

import json
from datetime import UTC, datetime

from gistline_core import migrations
from gistline_core.promotion.verdict import Reviewed, SliceHolds, Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import labels_of_sample
from gistline_core.registry.version import TAG, TAG_DATE, Version


def record_verdict(registry: Registry, version: Version, verdict: Verdict) -> None:
    """Tags the version with its latest verdict. One that waits is stored whole, for the votes to complete."""
    record_reason(registry, version, verdict.reason)
    if verdict.waits and (review := verdict.first(Reviewed)):
        # A slice's value is the user's text, and the sentence names no slice that passed.
        stored = migrations.VERDICT.stamp(verdict.without(SliceHolds).model_dump(mode="json"))
        waiting = {"votes_needed": review.votes_needed, "champion": verdict.champion, "verdict": stored}
        set_tag(registry, version, "waiting", json.dumps(waiting))


def record_reason(registry: Registry, version: Version, reason: str) -> None:
    """Tags the version with a dated sentence on its standing, keeps the one before, and ends any wait."""
    if version.verdicts:
        previous = version.verdicts[-1]
        set_tag(registry, version, f"verdict.{previous.date:{TAG_DATE}}", previous.reason)
    set_tag(registry, version, "judged", f"{datetime.now(UTC):{TAG_DATE}}")
    set_tag(registry, version, "reason", reason)
    if version.waiting:
        registry.client.delete_model_version_tag(version.name, str(version.version), f"{TAG}waiting")


def waiting_verdict(version: Version) -> Verdict | None:
    """The verdict that waits for votes on this version, or None."""
    if not version.waiting:
        return None
    return Verdict(**migrations.VERDICT.upgrade(version.waiting.verdict, f"The verdict on {version}"))


def end_waits_for_new_champion(registry: Registry, champion: Version) -> None:
    """Ends the waits of the versions that were compared with another champion, since no votes could promote them."""
    for version in registry.versions(champion.name):
        if not version.waiting or version.waiting.champion == str(champion):
            continue
        if version.version == champion.version:
            reason = "It was made the champion by hand, before its review was complete."
        else:
            reason = f"It waits no longer, since {champion} became the champion. Repeat its run to compare the two."
        record_reason(registry, version, reason)


def end_waits_for_newer_candidate(registry: Registry, candidate: Version) -> None:
    """Ends the waits of the older versions that have no vote yet, so that a schedule's candidates do not pile up."""
    for version in registry.versions(candidate.name):
        if not version.waiting or version.version >= candidate.version:
            continue
        if not labels_of_sample(registry, version, version.waiting.votes_needed):
            record_reason(registry, version, f"It had no vote yet, and the newer {candidate} waits in its place.")


def set_tag(registry: Registry, version: Version, key: str, value: str) -> None:
    """Sets the tag `gistline.KEY` on the version."""
    registry.client.set_model_version_tag(version.name, str(version.version), TAG + key, value)
