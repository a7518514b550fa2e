"""The base classes of the materializers. Artifacts are Arrow, safetensors, JSON and HTML, never a pickle."""

import atexit
import json
import shutil
from pathlib import Path
from typing import Any, ClassVar

from zenml.io import fileio
from zenml.materializers.base_materializer import BaseMaterializer
from zenml.utils.io_utils import copy_dir, is_remote

from gistline_core import migrations
from gistline_core.errors import InputError
from gistline_core.files import files_under, hash_files, link_or_copy
from gistline_core.migrations import Format

_FORMAT_FILE = "format.json"


class VersionedMaterializer(BaseMaterializer):
    """A materializer that marks each artifact with the version of its format.

    All files go through the artifact store, which may be remote.
    """

    SKIP_REGISTRATION: ClassVar[bool] = True

    def write_json(self, name: str, value: Any) -> None:
        """Writes the value as JSON to the artifact's file of this name."""
        with self.artifact_store.open(f"{self.uri}/{name}", "wb") as file:
            file.write(json.dumps(value, indent=2).encode())

    def read_json(self, name: str) -> Any:
        """The parsed content of the artifact's JSON file of this name."""
        with self.artifact_store.open(f"{self.uri}/{name}", "rb") as file:
            return json.loads(file.read())

    def mark_format(self, stored_format: Format = migrations.ARTIFACT) -> None:
        """Writes today's version of the format beside the artifact's files."""
        self.write_json(_FORMAT_FILE, stored_format.stamp({}))

    def stored_version(self) -> int:
        """The version of the format that the artifact was stored in. Refuses an artifact whose files are gone."""
        if not self.artifact_store.exists(f"{self.uri}/{_FORMAT_FILE}"):
            raise InputError(
                f"The files of an artifact are gone: {self.uri}\n"
                "It was pruned or deleted. Run the pipeline with --no-cache to make it again."
            )
        return int(self.read_json(_FORMAT_FILE)["format_version"])


class FilesMaterializer(VersionedMaterializer):
    """A materializer for a value whose `path` is a file or a folder, which is stored under the name `STORED_AS`.

    On a local store, saving makes hard links and loading copies nothing.
    """

    SKIP_REGISTRATION: ClassVar[bool] = True
    STORED_AS: ClassVar[str]

    @classmethod
    def location(cls, artifact_uri: str) -> str:
        """The URI of the stored file or folder inside the artifact at `artifact_uri`."""
        return f"{artifact_uri}/{cls.STORED_AS}"

    def save(self, data: Any) -> None:
        for path in _files(data.path):
            name = (self.STORED_AS / path.relative_to(data.path)).as_posix()
            if is_remote(self.uri):
                fileio.copy(str(path), f"{self.uri}/{name}", overwrite=True)
            else:
                Path(self.uri, name).parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(path, Path(self.uri, name))
        self.mark_format()

    def load(self, data_type: type[Any]) -> Any:
        migrations.ARTIFACT.check(self.stored_version(), self.uri)
        kind = self.ASSOCIATED_TYPES[0]
        stored = self.location(self.uri)
        if not is_remote(self.uri):
            return kind(Path(stored))

        with self.get_temporary_directory(delete_at_exit=False) as temporary:
            atexit.register(shutil.rmtree, temporary, ignore_errors=True)  # ZenML clears it only inside a step
            copy = Path(temporary, self.STORED_AS)
            if copy.suffix:  # only single files are stored under a name with an extension
                fileio.copy(stored, str(copy))
            else:
                copy_dir(stored, str(copy))
            return kind(copy)

    def compute_content_hash(self, data: Any) -> str:
        return hash_files(_files(data.path), data.path)


def _files(path: Path) -> list[Path]:
    """All the files below a folder, sorted, or only `path` itself if it is a file."""
    return files_under(path) if path.is_dir() else [path]
