"""The predict pipeline in several steps. A finished shard is cached, so a second run does only the others."""

from typing import Annotated

from zenml import step

from gistline_core.batch import shards
from gistline_core.batch.input_file import Contents, InputFile
from gistline_core.batch.output_file import OutputFile
from gistline_core.batch.spool import Spool
from gistline_core.config import DataSettings
from gistline_core.inference.loading import load_predictor
from gistline_core.inference.manifest import Manifest
from gistline_core.models.pins import ModelPin
from gistline_core.report.result import RunResult
from gistline_core.tasks import TASKS
from materializers import RecordMaterializer, SpoolMaterializer
from steps.prediction import prediction_result
from steps.runtime.cache_keys import keyed_on, prediction_code
from steps.runtime.context import open_registry, scratch, show_on_step
from steps.runtime.resources import step_device


@step(enable_cache=False, output_materializers=(SpoolMaterializer, RecordMaterializer))
def split_input(
    model: ModelPin, data: DataSettings, output: str
) -> tuple[Annotated[Spool, "sources"], Annotated[Spool, "cells"], Annotated[Contents, "input_contents"]]:
    """Reads the data, once."""
    manifest, folder = _manifest(model), scratch()
    source = InputFile(data, TASKS[manifest.task].columns, manifest.inputs)
    OutputFile(output, source.files)
    with (folder / "sources").open("wb") as sources, (folder / "cells").open("wb") as cells:
        contents = source.spool(sources, cells)
    return Spool(folder / "sources"), Spool(folder / "cells"), contents


@step(cache_policy=keyed_on(prediction_code), output_materializers=SpoolMaterializer)
def predict_shard(model: ModelPin, sources: Spool, index: int, count: int) -> Annotated[Spool, "shard"]:
    """Runs the model on its share of the rows."""
    predictor = load_predictor(model.fetch(open_registry()), model.manifest, step_device())
    show_on_step(predictor.method)
    return shards.predict_shard(predictor, sources, index, count, scratch() / "outputs")


@step(enable_cache=False, output_materializers=RecordMaterializer)
def join_shards(
    model: ModelPin, parts: list[Spool], cells: Spool, contents: Contents, output: str
) -> Annotated[RunResult, "run_result"]:
    """Writes the rows in their order, each with its prediction."""
    return prediction_result(
        model, shards.join(parts, cells, contents, OutputFile(output), _manifest(model), model.name)
    )


def _manifest(model: ModelPin) -> Manifest:
    return model.manifest_in(model.fetch(open_registry(), weights=False))
