"""The materializers of rows, splits, tokens and spools."""

from zenml.enums import ArtifactType
from zenml.metadata.metadata_types import MetadataType

from gistline_core.batch.spool import Spool
from gistline_core.config import SPLITS
from gistline_core.data.rows import PROMPT_FILE, Rows, Splits
from gistline_core.files import files_under, hash_files
from gistline_core.tasks.tokenization import Tokenized
from materializers.base import FilesMaterializer


class SplitsMaterializer(FilesMaterializer):
    """Stores the splits as a folder of Arrow files. The content hash covers only the splits and their prompt."""

    ASSOCIATED_TYPES = (Splits,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.DATA
    STORED_AS = "splits"

    def compute_content_hash(self, data: Splits) -> str:
        files = [path for path in files_under(data.path) if path.stem in SPLITS or path.name == PROMPT_FILE]
        return hash_files(files, data.path)

    def extract_metadata(self, data: Splits) -> dict[str, MetadataType]:
        return {f"{split}_rows": len(data[split]) for split in SPLITS if data[split].path.is_file()}


class RowsMaterializer(FilesMaterializer):
    """Stores the rows of one split as an Arrow file."""

    ASSOCIATED_TYPES = (Rows,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.DATA
    STORED_AS = "rows.arrow"

    def extract_metadata(self, data: Rows) -> dict[str, MetadataType]:
        return {"rows": len(data)}


class TokenizedMaterializer(FilesMaterializer):
    """Stores the folder of tokenized training and validation examples."""

    ASSOCIATED_TYPES = (Tokenized,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.DATA
    STORED_AS = "tokenized"

    def extract_metadata(self, data: Tokenized) -> dict[str, MetadataType]:
        return {f"{split}_examples": len(data[split]) for split in ("train", "validation")}


class SpoolMaterializer(FilesMaterializer):
    """Stores a spool, which carries the rows of a sharded prediction between steps, as JSON Lines."""

    ASSOCIATED_TYPES = (Spool,)
    ASSOCIATED_ARTIFACT_TYPE = ArtifactType.DATA
    STORED_AS = "chunks.jsonl"
