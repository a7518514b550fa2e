from typing import Annotated

from zenml import get_step_context, step

from gistline_core.batch import job
from gistline_core.config.data import DataSettings
from gistline_core.inference.loading import load_predictor
from gistline_core.registry.pins import ModelPin
from gistline_core.report.result import RunResult
from materializers.records import RecordMaterializer
from steps.runtime.context import open_registry, show_on_run, show_on_step
from steps.runtime.resources import step_hardware


@step(enable_cache=False, output_materializers=RecordMaterializer)
def predict_file(model: ModelPin, data: DataSettings, output: str) -> Annotated[RunResult, "run_result"]:
    """Writes each row of the data to the output file, with its prediction and the model's version."""
    job.output_path(output)
    predictor = load_predictor(folder := model.fetch(open_registry()), model.manifest, step_hardware())
    written = job.predict_file(predictor, model.name, model.revision, data, output)
    show_on_step({"resumed_from_row": written.resumed_from_row, **predictor.method})
    show_on_run({"model": model.name, "rows": written.rows, "sources_cut": written.sources_cut, "output": output})
    return RunResult(
        run_id=str(get_step_context().pipeline_run.id),
        **model.name_and_version,
        rows={"predicted": written.rows, "cut": written.sources_cut},
        model_dir=str(folder),
        predictions=str(written.path),
    )
