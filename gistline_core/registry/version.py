"""A registered version, as its MLflow tags describe it."""

import json
import re
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from gistline_core import migrations
from gistline_core.inference.manifest import Guard
from gistline_core.models.folder import StoredManifest, weights_hash

CHAMPION = "champion"
CHALLENGER = "challenger"
TAG = "gistline."
"""The prefix of every MLflow tag that gistline writes."""
TAG_DATE = "%Y-%m-%d-%H%M%S-%f"
"""How a tag spells a moment, which is in UTC."""

# The files that are kept with a version's MLflow run.
RUN_CONFIG_FILE = "config.json"
REPORT_FILE = "report.html"
MODEL_CARD_FILE = "model_card.md"


class Lineage(BaseModel):
    """What a version was made from. Each field is a tag."""

    fingerprint: str
    """A hash of the model folder: the weights and their decoding settings."""
    task: str
    base_model: str
    base_revision: str
    data_fingerprint: str
    zenml_run_id: str


class DatedVerdict(BaseModel):
    """One of the gate's verdicts on a version, in a sentence."""

    date: datetime
    reason: str


class Waiting(BaseModel):
    """A version's wait for the review that the gate requires."""

    votes_needed: int
    champion: str | None
    """The `NAME@N` that it was compared with, and would replace."""
    verdict: dict[str, Any] = Field(default={}, exclude=True)
    """The gate's stored `Verdict`, which the votes complete."""


class Version(Lineage):
    """One registered version of a model: its lineage, aliases, scores and verdict. It prints as `NAME@N`."""

    name: str
    version: int
    aliases: list[str]
    metrics: dict[str, float]
    created: datetime
    reason: str | None = None
    """The gate's latest verdict. None until the gate has judged the version."""
    verdicts: list[DatedVerdict] = []
    """All of the gate's verdicts, oldest first."""
    waiting: Waiting | None = None
    """None unless the gate's verdict waits for people's votes."""
    promoted_by: str | None = None
    notes: list[str] = []
    """Why the version was promoted by hand or rolled back, oldest first."""
    mlflow_run_id: str
    model_uri: str
    checksums: dict[str, str] = Field(default={}, exclude=True)
    """The checksum of each model file, by name. Empty where they were not recorded."""
    manifest: StoredManifest | None = Field(default=None, exclude=True)
    """The model's manifest. None where it was not recorded, and only the fingerprint then identifies the model."""

    @property
    def weights(self) -> str:
        """A hash of the model's weights alone."""
        return weights_hash(self.checksums)

    @property
    def is_judged(self) -> bool:
        """Whether the gate has given a verdict that waits for nothing."""
        return self.reason is not None and self.waiting is None

    @property
    def guard(self) -> Guard | None:
        """The guard that is stored with the model. A version without a recorded manifest is older than guards."""
        return self.manifest.guard if self.manifest else None

    @property
    def model_id(self) -> str:
        """The id of the MLflow logged model that holds the version's files."""
        return self.model_uri.removeprefix("models:/")

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @classmethod
    def from_mlflow(cls, mlflow_version: Any, aliases: dict[str, Any]) -> Self | None:
        """The `Version` for one of MLflow's model versions, or None if another tool registered it.

        `aliases` maps each alias of the registered name to a version number.
        """
        tags = {key.removeprefix(TAG): value for key, value in mlflow_version.tags.items() if key.startswith(TAG)}
        if "format_version" not in tags:
            return None
        tags["format_version"] = int(tags["format_version"])
        tags = migrations.VERSION_TAGS.upgrade(tags, f"{mlflow_version.name}@{mlflow_version.version}")

        created = datetime.fromtimestamp(mlflow_version.creation_timestamp // 1000, UTC)
        facts = {
            "name": mlflow_version.name,
            "version": mlflow_version.version,
            "aliases": sorted(alias for alias, number in aliases.items() if str(number) == str(mlflow_version.version)),
            "metrics": json.loads(tags["metrics"]),
            "checksums": json.loads(tags["checksums"]),
            "manifest": json.loads(tags["manifest"]),
            "waiting": json.loads(tags.get("waiting", "null")),
            "notes": _notes(tags),
            "verdicts": _verdicts(tags, created),
            "created": created,
            "mlflow_run_id": mlflow_version.run_id,
            "model_uri": mlflow_version.source,
        }
        return cls.model_validate(tags | facts)


def is_version_name(base_model: str) -> bool:
    """Whether a model's recorded base is a registered version, `NAME@N`, and not a folder or a hub model."""
    return bool(re.fullmatch(r"[^/\\]+@\d+", base_model))


def _verdicts(tags: dict[str, Any], created: datetime) -> list[DatedVerdict]:
    """A version's verdicts, oldest first.

    Each earlier one is a tag whose key is `verdict.` and a timestamp. The latest is `reason`, of the date `judged`, or
    without that as old as the version.
    """
    reasons = {key.removeprefix("verdict."): tags[key] for key in tags if key.startswith("verdict.")}
    if "reason" in tags:
        reasons[tags.get("judged", f"{created:{TAG_DATE}}")] = tags["reason"]
    return [
        DatedVerdict(date=datetime.strptime(date, TAG_DATE).replace(tzinfo=UTC), reason=reason)
        for date, reason in sorted(reasons.items())
    ]


def _notes(tags: dict[str, Any]) -> list[str]:
    """A version's notes as `DATE: text`, oldest first. Each is a tag whose key is `note.` and a timestamp."""
    notes = []
    for key in sorted(tags):
        if key.startswith("note."):
            date = key.removeprefix("note.")[: len("YYYY-MM-DD")]
            notes.append(f"{date}: {tags[key]}")
    return notes
