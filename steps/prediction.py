from typing import Annotated

from zenml import get_step_context, step
from zenml.materializers import BuiltInMaterializer

from gistline_core.batch import job
from gistline_core.batch.output_file import OutputFile
from gistline_core.config import DataSettings
from gistline_core.data.rows import Rows, with_sources_from
from gistline_core.inference.loading import load_predictor
from gistline_core.messages import log
from gistline_core.models.folder import ModelFolder
from gistline_core.models.pins import ModelPin
from gistline_core.report.result import RunResult
from gistline_core.scoring.predictions import Predictions
from gistline_core.tasks import TASKS
from materializers import RecordMaterializer
from steps.runtime.cache_keys import keyed_on, prediction_code
from steps.runtime.context import input_hash, open_registry, scratch, show_on_run, show_on_step
from steps.runtime.resources import step_device
from steps.runtime.stored_weights import check_weights

_SYSTEMS = {"predict_with_base": "the untuned model", "predict_with_champion": "the champion"}


@step(cache_policy=keyed_on(prediction_code), output_materializers=(RecordMaterializer, BuiltInMaterializer))
def predict_with_model(
    model: ModelFolder | ModelPin | None, test_rows: Rows, seed: int = 0
) -> Annotated[Predictions | None, "predictions"]:
    """Runs a model on the test rows, with its own settings. The seed places a masked-LM model's blanks."""
    if model is None:
        show_on_step({"skipped": "There is no champion yet."})
        return None
    if isinstance(model, ModelFolder):
        check_weights(model, "model")
    folder, manifest = (
        (model.fetch(open_registry()), model.manifest) if isinstance(model, ModelPin) else (model.path, None)
    )
    predictor = load_predictor(folder, manifest, step_device())
    log.info(f"Testing {_SYSTEMS.get(get_step_context().step_name, 'the model')} on {len(test_rows):,} rows")
    if get_step_context().step_name == "predict_with_champion" and (inputs := predictor.manifest.inputs):
        test_rows = with_sources_from(test_rows, inputs, scratch())
    predictions = TASKS[predictor.manifest.task].predict(predictor, test_rows, seed, "Testing")
    if predictions.sources_in_parts:
        log.info(f"{predictions.sources_in_parts:,} of them were too long, and read in parts (generate.long_inputs).")
    show_on_step({"sources_cut": predictions.sources_cut, **predictions.method})
    return predictions.model_copy(update={"model": input_hash("model")})


@step(enable_cache=False, output_materializers=RecordMaterializer)
def predict_file(model: ModelPin, data: DataSettings, output: str) -> Annotated[RunResult, "run_result"]:
    """Writes each row of the data to the output file, with its prediction and the model's version."""
    OutputFile(output)
    predictor = load_predictor(model.fetch(open_registry()), model.manifest, step_device())
    written = job.predict_file(predictor, model.name, model.revision, data, output)
    show_on_step({"resumed_from_row": written.resumed_from_row, **predictor.method})
    return prediction_result(model, written)


def prediction_result(model: ModelPin, written: job.Written) -> RunResult:
    show_on_run({"model": model.name, "rows": written.rows, "sources_cut": written.sources_cut, "output": written.path})
    return RunResult(
        run_id=str(get_step_context().pipeline_run.id),
        **model.name_and_version,
        rows={"predicted": written.rows, "cut": written.sources_cut},
        model_dir=str(model.fetch(open_registry(), weights=False)),
        predictions=written.path,
    )
