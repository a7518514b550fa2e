"""A registered version, as its MLflow tags describe it."""

import json
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from gistline_core import migrations
from gistline_core.models.folder import StoredManifest, weights_hash

CHAMPION, CHALLENGER = "champion", "challenger"
TAG = "gistline."

# The files that are kept with a version's MLflow run.
REPORT_FILE = "report.html"
MODEL_CARD_FILE = "model_card.md"


class Lineage(BaseModel):
    """What a version was made from. Each field is a tag."""

    fingerprint: str
    """Of the model folder: the weights and their decoding settings."""
    task: str
    base_model: str
    base_revision: str
    data_fingerprint: str
    zenml_run_id: str


class Version(Lineage):
    name: str
    version: int
    aliases: list[str]
    metrics: dict[str, float]
    created: datetime
    reason: str | None = None
    """The gate's verdict. None until it has judged."""
    promoted_by: str | None = None
    notes: list[str] = []
    """Why it was promoted by hand or rolled back, oldest first."""
    mlflow_run_id: str
    model_uri: str
    checksums: dict[str, str] = Field(default={}, exclude=True)
    """Of each file. Empty where they were not recorded."""
    manifest: StoredManifest | None = Field(default=None, exclude=True)
    """None where it was not recorded. Only the fingerprint then identifies the model."""

    @property
    def weights(self) -> str:
        """A hash of the model's weights alone."""
        return weights_hash(self.checksums)

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @classmethod
    def from_mlflow(cls, found: Any, aliases: dict[str, Any]) -> Self | None:
        """None for a version that another tool registered."""
        tags = {key.removeprefix(TAG): value for key, value in found.tags.items() if key.startswith(TAG)}
        if "format_version" not in tags:
            return None
        tags["format_version"] = int(tags["format_version"])
        tags = migrations.VERSION_TAGS.upgrade(tags, f"{found.name}@{found.version}")
        facts = {
            "name": found.name,
            "version": found.version,
            "aliases": sorted(alias for alias, number in aliases.items() if str(number) == str(found.version)),
            "metrics": json.loads(tags["metrics"]),
            "checksums": json.loads(tags["checksums"]),
            "manifest": json.loads(tags["manifest"]),
            "notes": [f"{key[5:15]}: {tags[key]}" for key in sorted(tags) if key.startswith("note.")],
            "created": datetime.fromtimestamp(found.creation_timestamp // 1000, UTC),
            "mlflow_run_id": found.run_id,
            "model_uri": found.source,
        }
        return cls.model_validate(tags | facts)
