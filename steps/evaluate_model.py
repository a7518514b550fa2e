from typing import Annotated

from zenml import get_step_context, step
from zenml.materializers import BuiltInMaterializer

from gistline_core.config.scores import ScoreSettings
from gistline_core.data.rows import Rows
from gistline_core.inference.loading import load_predictor
from gistline_core.progress import log, progress_bar
from gistline_core.registry.pins import ModelPin
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.tasks import TASKS
from gistline_core.training.packaging import ModelFolder
from gistline_core.training.trained_rows import trained_rows
from materializers.results import EvaluationMaterializer
from steps.runtime.cache import evaluation_code, keyed_on
from steps.runtime.context import open_registry, scratch, show_on_step
from steps.runtime.resources import step_hardware

_SYSTEMS = {"evaluate_base": "the untuned model", "evaluate_champion": "the champion"}


@step(cache_policy=keyed_on(evaluation_code), output_materializers=(EvaluationMaterializer, BuiltInMaterializer))
def evaluate_model(
    model: ModelFolder | ModelPin | None, test_rows: Rows, settings: ScoreSettings
) -> Annotated[Evaluation | None, "evaluation"]:
    """Runs one system on the test rows with its own settings, and scores each row."""
    if model is None:
        show_on_step({"skipped": "There is no champion yet."})
        return None
    folder, manifest = (
        (model.fetch(open_registry()), model.manifest) if isinstance(model, ModelPin) else (model.path, None)
    )
    predictor = load_predictor(folder, manifest, step_hardware())
    system = _SYSTEMS.get(get_step_context().step_name, "the model")
    log.info(f"Testing {system} on {len(test_rows):,} rows")
    with progress_bar("Testing", len(test_rows)) as bar:
        results = TASKS[predictor.manifest.task].evaluate(predictor, test_rows, settings, bar.update)
    predictor.warn_of_cut_sources(results.sources_cut, len(test_rows))
    if results.sources_in_parts:
        log.info(f"{results.sources_in_parts:,} of them were too long, and read in parts (generate.long_inputs).")
    results.method = predictor.method
    evaluation = Evaluation.write(scratch(), test_rows, results, trained_rows(folder), settings)
    show_on_step({"scores": evaluation.summary.values, "sources_cut": results.sources_cut, **results.method})
    return evaluation
