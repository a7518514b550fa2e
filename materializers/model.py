"""The materializer of model folders."""

from zenml.enums import ArtifactType
from zenml.metadata.metadata_types import MetadataType

from gistline_core.models.folder import ModelFolder, fingerprint, read_manifest
from materializers.base import FilesMaterializer


class ModelMaterializer(FilesMaterializer):
    """Stores a model folder. Its content hash is the model's fingerprint, and its manifest is shown as metadata."""

    ASSOCIATED_TYPES = (ModelFolder,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.MODEL
    STORED_AS = "model"

    def compute_content_hash(self, data: ModelFolder) -> str:
        return fingerprint(data.path)

    def extract_metadata(self, data: ModelFolder) -> dict[str, MetadataType]:
        return read_manifest(data.path).model_dump(exclude={"decoding", "format_version"}, exclude_none=True)
