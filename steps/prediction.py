"""The steps that run a model: on the test rows, on a file, or on a file in shards."""

from typing import Annotated

from zenml import get_step_context, step
from zenml.materializers import BuiltInMaterializer

from gistline_core.batch import job, shards
from gistline_core.batch.input_file import Contents, InputFile
from gistline_core.batch.output_file import OutputFile
from gistline_core.batch.spool import Spool
from gistline_core.config import DataSettings
from gistline_core.data.rows import Rows, with_sources_from
from gistline_core.errors import withholding_messages
from gistline_core.messages import log
from gistline_core.models.folder import ModelFolder, read_manifest, stored_manifest
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import ModelPin
from gistline_core.models.trained_rows import unseen_rows
from gistline_core.report.result import RunResult
from gistline_core.scoring.predictions import Predictions
from gistline_core.scoring.timing import Timings, is_beside_an_llm, time_alone, time_in_turns
from gistline_core.tasks import TASKS
from materializers import RecordMaterializer, SpoolMaterializer
from steps.runtime.alerts import announce_failure
from steps.runtime.cache_keys import keyed_on, prediction_code
from steps.runtime.context import input_hash, open_registry, scratch, show_on_run, show_on_step
from steps.runtime.resources import step_device
from steps.runtime.stored_cells import discard_cells_of_killed_runs, discard_own_cells
from steps.runtime.stored_weights import check_weights

_BASELINES = {"predict_with_base": "the starting model", "predict_with_champion": "the champion"}


@step(cache_policy=keyed_on(prediction_code), output_materializers=(RecordMaterializer, BuiltInMaterializer))
def predict_with_model(
    model: ModelFolder | ModelPin | None, test_rows: Rows, seed: int = 0, unseen_only: bool = False
) -> Annotated[Predictions | None, "predictions"]:
    """Runs a model on the test rows with its own settings, and returns the predictions.

    Returns None if `model` is None, as when there is no champion. The seed places a masked-LM model's blanks.
    `unseen_only` leaves out the rows that the model was trained on.
    """
    if model is None:
        show_on_step({"skipped": "There is no champion yet."})
        return None

    fingerprint = input_hash("model")
    if isinstance(model, ModelFolder):
        check_weights(model, "model")
        predictor = load_predictor(model.path, device=step_device())
    else:
        predictor = load_predictor(model.fetch(open_registry()), model.manifest, step_device())
        stored = stored_manifest(predictor.family.folder)
        if stored and model.manifest == stored.with_guard(None):  # It writes what the stored model does.
            fingerprint = model.revision
        if model.reads_own_columns and predictor.manifest.inputs:
            test_rows = with_sources_from(test_rows, predictor.manifest.inputs, scratch())
            fingerprint = model.revision

    given_rows = len(test_rows)
    if unseen_only:
        test_rows = unseen_rows(test_rows, predictor.family.folder, scratch())

    baseline = _BASELINES.get(get_step_context().step_name)
    log.info(f"Testing {baseline or 'the model'} on {len(test_rows):,} rows")
    predictions = TASKS[predictor.manifest.task].predict(predictor, test_rows, seed, "Testing")
    if not baseline and is_beside_an_llm(predictions.rows):
        time_alone(predictor, predictions.rows)

    counts = predictions.problems.counts
    if counts["read_in_parts"]:
        log.info(
            f"Because of their length, {counts['read_in_parts']:,} of the sources had to be read in parts "
            "(generate.long_inputs)."
        )
    show_on_step({"sources_cut": counts["source_was_cut"], **predictions.method})
    return predictions.model_copy(update={"model": fingerprint, "rows_left_out": given_rows - len(test_rows)})


@step(cache_policy=keyed_on(prediction_code), output_materializers=RecordMaterializer)
def time_models(
    model: ModelFolder, champion: ModelPin | None, untuned: ModelPin, test_rows: Rows
) -> Annotated[Timings, "timings"]:
    """Times the model in turns with the champion, or else with the untuned model. Neither has a guard.

    It is cached, so that repeating a run cannot draw luckier timings.
    """
    check_weights(model, "model")
    rival = champion or untuned
    ours = load_predictor(model.path, read_manifest(model.path).with_guard(None), step_device())
    theirs = load_predictor(rival.fetch(open_registry()), rival.manifest, step_device())
    their_rows = test_rows
    if rival.reads_own_columns and theirs.manifest.inputs:
        their_rows = with_sources_from(test_rows, theirs.manifest.inputs, scratch())
    return time_in_turns(ours, [row["source"] for row in test_rows], theirs, [row["source"] for row in their_rows])


@step(enable_cache=False, output_materializers=RecordMaterializer)
def predict_file(model: ModelPin, data: DataSettings, output: str) -> Annotated[RunResult, "run_result"]:
    """Writes each row of the data to the output file, with its prediction and the model's version."""
    OutputFile(output)  # refuses an unusable output path before the model is loaded
    predictor = load_predictor(model.fetch(open_registry()), model.manifest, step_device())
    with withholding_messages(data.preprocess):
        written = job.predict_file(predictor, model.name, model.revision, data, output)
    show_on_step({"resumed_from_row": written.resumed_from_row, **predictor.method})
    return _prediction_result(model, written)


def _prediction_result(model: ModelPin, written: job.WrittenFile) -> RunResult:
    """Returns the result of a run that wrote a file of predictions, and shows it on the run's dashboard page."""
    show_on_run({"model": model.name, "rows": written.rows, "sources_cut": written.sources_cut, "output": written.path})
    return RunResult(
        run_id=str(get_step_context().pipeline_run.id),
        **model.name_and_version,
        rows={"predicted": written.rows, "cut": written.sources_cut},
        model_dir=str(model.fetch(open_registry(), weights=False)),
        predictions=written.path,
    )


@step(enable_cache=False, output_materializers=(SpoolMaterializer, RecordMaterializer))
def split_input(
    model: ModelPin, data: DataSettings, output: str
) -> tuple[Annotated[Spool, "sources"], Annotated[Spool, "cells"], Annotated[Contents, "input_contents"]]:
    """Reads the data once, for all the shards.

    Returns a spool of the sources, a spool of the rows' cells, and a description of the input's contents.
    """
    if data.preprocess:
        discard_cells_of_killed_runs()
    model_folder = model.fetch(open_registry(), weights=False)
    manifest = model.manifest_in(model_folder)
    folder = scratch()
    with withholding_messages(data.preprocess):
        source = InputFile(data, TASKS[manifest.task].columns, manifest.inputs, manifest.llm_prompt)
        OutputFile(output, [*source.files, str(model_folder)])  # refuses an unusable output before any shard runs

        with (folder / "sources").open("wb") as sources, (folder / "cells").open("wb") as cells:
            contents = source.spool(sources, cells)
    return Spool(folder / "sources"), Spool(folder / "cells"), contents


@step(cache_policy=keyed_on(prediction_code), output_materializers=SpoolMaterializer)
def predict_shard(model: ModelPin, sources: Spool, index: int, count: int) -> Annotated[Spool, "shard"]:
    """Runs the model on shard `index` of `count` (counted from 0), and returns a spool of its outputs."""
    predictor = load_predictor(model.fetch(open_registry()), model.manifest, step_device())
    show_on_step(predictor.method)
    return shards.predict_shard(predictor, sources, index, count, scratch() / "outputs")


@step(enable_cache=False, output_materializers=RecordMaterializer)
def join_shards(
    model: ModelPin, parts: list[Spool], cells: Spool, contents: Contents, output: str, keep_cells: bool
) -> Annotated[RunResult, "run_result"]:
    """Writes the rows to the output file in their original order, each with its prediction from the shards."""
    manifest = model.manifest_in(model.fetch(open_registry(), weights=False))
    written = shards.join(parts, cells, contents, OutputFile(output), manifest, model.name)
    if not keep_cells:  # not in a hook, since ZenML only logs a hook's failure
        discard_own_cells()
    return _prediction_result(model, written)


def discard_cells_after_failure(error: BaseException) -> None:
    """Announces the failure and deletes the run's cells. A step's own failure hook replaces the pipeline's."""
    announce_failure(error)
    discard_own_cells()
