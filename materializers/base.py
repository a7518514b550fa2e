import json
from typing import Any, ClassVar

from zenml.materializers.base_materializer import BaseMaterializer

from gistline_core.errors import InputError
from gistline_core.inference.manifest import FORMAT_VERSION, check_format

_FORMAT_FILE = "format.json"


class VersionedMaterializer(BaseMaterializer):
    """Marks each artifact with its format. All files go through the artifact store, which may be remote."""

    SKIP_REGISTRATION: ClassVar[bool] = True

    def write_json(self, name: str, value: Any) -> None:
        with self.artifact_store.open(f"{self.uri}/{name}", "wb") as file:
            file.write(json.dumps(value, indent=2).encode())

    def read_json(self, name: str) -> Any:
        with self.artifact_store.open(f"{self.uri}/{name}", "rb") as file:
            return json.loads(file.read())

    def mark_format(self) -> None:
        self.write_json(_FORMAT_FILE, {"format_version": FORMAT_VERSION})

    def check_format(self) -> None:
        if not self.artifact_store.exists(f"{self.uri}/{_FORMAT_FILE}"):
            raise InputError(
                f"The files of an artifact are gone: {self.uri}\n"
                "It was pruned or deleted. Run the pipeline with --no-cache to make it again."
            )
        check_format(self.read_json(_FORMAT_FILE)["format_version"], self.uri)
