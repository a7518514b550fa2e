"""The materializer of pydantic records."""

from typing import ClassVar

from pydantic import BaseModel
from zenml.enums import ArtifactType, VisualizationType

from gistline_core import migrations
from gistline_core.files import hash_values
from gistline_core.migrations import Format
from gistline_core.models.pins import ModelPin
from gistline_core.promotion.verdict import Verdict
from gistline_core.scoring.predictions import Predictions
from materializers.base import VersionedMaterializer

_RECORD_FILE = "record.json"
_OWN_FORMATS: dict[type[BaseModel], Format] = {Verdict: migrations.VERDICT, Predictions: migrations.PREDICTIONS}


class RecordMaterializer(VersionedMaterializer):
    """Stores a small, typed result as JSON: a profile, a pin, the training record or the verdict."""

    SKIP_REGISTRATION: ClassVar[bool] = True  # users' own pydantic outputs stay with ZenML's materializer
    ASSOCIATED_TYPES = (BaseModel,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.DATA

    def save(self, data: BaseModel) -> None:
        self.write_json(_RECORD_FILE, data.model_dump(mode="json"))
        self.mark_format(_OWN_FORMATS.get(type(data), migrations.ARTIFACT))

    def load(self, data_type: type[BaseModel]) -> BaseModel:
        stored = {"format_version": self.stored_version(), **self.read_json(_RECORD_FILE)}
        stored_format = _OWN_FORMATS.get(data_type, migrations.ARTIFACT)
        return data_type.model_validate(stored_format.upgrade(stored, self.uri))

    def compute_content_hash(self, data: BaseModel) -> str:
        return data.fingerprint if isinstance(data, ModelPin) else hash_values(data.model_dump(mode="json"))

    def save_visualizations(self, data: BaseModel) -> dict[str, VisualizationType]:
        return {f"{self.uri}/{_RECORD_FILE}": VisualizationType.JSON}
