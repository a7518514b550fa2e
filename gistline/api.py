"""The Python API."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gistline.launch.request import build_request, open_model
from gistline.launch.run import run_request
from gistline_core.batch.input_file import sources_of
from gistline_core.config import DataSettings, load_config
from gistline_core.data.readers.in_memory import save_as_files
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import log, show_messages
from gistline_core.report.result import RunResult
from gistline_core.tasks import TASKS

__all__ = ["Model", "RunResult", "load", "run"]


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


def run(
    pipeline: str,
    *,
    data: Any = None,
    model: str | Path | None = None,
    name: str | None = None,
    output: str | Path | None = None,
    config: str | Path | Sequence[str | Path] = (),
    settings: Mapping[str, Any] | None = None,
    promote: bool | None = None,
    cache: bool = True,
    stack: str | None = None,
    verbose: bool = False,
) -> RunResult:
    """Runs a pipeline as the command line does. `settings` maps dotted keys to values, like `--set`."""
    show_messages(verbose)
    files = [config] if isinstance(config, str | Path) else config
    with TemporaryDirectory(prefix="gistline-") as folder:
        path = data if isinstance(data, str | os.PathLike | None) else save_as_files(data, Path(folder))
        flags = {"data.path": path, "model.name": model, "name": name, "output": output, "promote": promote}
        given = {key: value for key, value in flags.items() if value is not None} | dict(settings or {})
        result = run_request(
            build_request(pipeline, files, given | ({} if cache else {"enable_cache": False}), stack=stack)
        )

    for warning in result.warnings:
        log.warning(warning)
    return result


def load(model: str | Path, *, settings: Mapping[str, Any] | None = None, stack: str | None = None) -> Model:
    """Loads `NAME`, `NAME@N`, a folder or a hub id. `settings` overrides what is stored, like `--set`."""
    pin, predictor = open_model(str(model), settings, stack=stack)
    return Model(pin.name, predictor.family.folder, predictor, load_config(flags=settings).parameters.data)
