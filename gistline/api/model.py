from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gistline.api.arguments import Settings
from gistline.launch.request import open_model
from gistline_core.batch.input_file import sources_of
from gistline_core.config import DataSettings, load_config
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import quiet_libraries
from gistline_core.tasks import TASKS


@dataclass(frozen=True)
class Model:
    """A model that is ready to answer."""

    name: str
    """`NAME@N` for a registered version; else the folder or the hub id."""
    folder: Path
    _predictor: Predictor = field(repr=False)
    _data: DataSettings = field(default_factory=DataSettings, repr=False)

    def predict(self, texts: Any) -> list[str]:
        """One output for each text or record, in order. A DataFrame or a `datasets.Dataset` will do."""
        manifest = self._predictor.manifest
        return self._predictor.predict(sources_of(texts, self._data, TASKS[manifest.task].columns, manifest.inputs))


def load(model: str | Path, *, settings: Settings = None, stack: str | None = None) -> Model:
    """Loads `NAME`, `NAME@N`, a folder or a hub id. `settings` overrides what is stored, like `--set`."""
    quiet_libraries()
    pin, predictor = open_model(str(model), settings, stack=stack)
    return Model(pin.name, predictor.family.folder, predictor, load_config(flags=settings).parameters.data)
