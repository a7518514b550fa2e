"""The optional steps that make choices on the validation rows: the decoding, and a search's trials."""

import json
import time
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from zenml import get_step_context, step
from zenml.materializers import BuiltInMaterializer

from gistline_core.config import Parameters, TrainSettings
from gistline_core.config.loading import with_settings
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Rows, Splits
from gistline_core.errors import InputError, Pruned, TrainingError
from gistline_core.files import hash_folder
from gistline_core.inference.manifest import Decoding
from gistline_core.messages import log
from gistline_core.models.folder import ModelFolder, read_manifest
from gistline_core.models.loading import load_predictor
from gistline_core.promotion.jobs import warn_of_another_job
from gistline_core.report.recipe import ConfigFile, spelled, write_config
from gistline_core.scoring.choice import to_stored
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS
from gistline_core.scoring.metrics.metric import Statistics
from gistline_core.scoring.predictions import Predictions
from gistline_core.search import decoding as decodings
from gistline_core.search.decoding import DecodingChoice
from gistline_core.search.plan import Plan
from gistline_core.search.selection import Selection, validation_sample
from gistline_core.search.trials import History, Search, TrialRecord, importance
from gistline_core.tasks.model_setup import set_up, tuned_decoding
from gistline_core.tasks.tokenization import tokenize
from gistline_core.training.job import TrainingStart, ValidationSettings
from gistline_core.training.run import discard, train
from materializers import ConfigMaterializer, RecordMaterializer
from steps.runtime.cache_keys import choosing_code, keyed_on
from steps.runtime.context import once_outputs_are_stored, open_registry, scratch, show_on_step
from steps.runtime.resources import step_device, training_infrastructure
from steps.runtime.stored_weights import check_weights
from steps.training import training_job

_MOST_ROWS_A_TRIAL = 1000


@step(
    cache_policy=keyed_on(choosing_code),
    output_materializers={"chosen_decoding": RecordMaterializer, "decoding_choice": RecordMaterializer},
)
def choose_decoding(
    weights: ModelFolder,
    validation_rows: Rows,
    plain: Decoding,
    alternatives: list[dict[str, Any]],
    selection: Selection,
) -> tuple[Annotated[Decoding, "chosen_decoding"], Annotated[DecodingChoice, "decoding_choice"]]:
    """Tries the alternatives to the plain decoding, and takes one that clearly scores higher or is clearly truer.

    Returns the chosen decoding, which is `plain` if no alternative wins, and the record of what was tried.
    """
    if not alternatives:
        return plain, DecodingChoice()

    check_weights(weights, "weights")
    predictor = load_predictor(weights.path, read_manifest(weights.path).with_decoding(**dict(plain)), step_device())
    rows = validation_sample(validation_rows, decodings.MOST_ROWS, scratch())
    selection = selection.model_copy(update={"device": step_device()})
    choice = decodings.try_decodings(predictor, alternatives, rows, selection)

    scores = {spelled(tried.settings) or "plain": tried.score for tried in choice.tried}
    chosen = spelled(choice.settings) or "plain"
    show_on_step({"chosen": chosen, "reason": choice.reason, "scores": scores})
    figures = f" In validation: {choice.against_plain(selection.primary)}" if choice.settings else ""
    log.info(f"Decoding: {chosen}, since {choice.reason}.{figures}")
    return plain.model_copy(update=choice.settings), choice


@step(enable_cache=False, output_materializers=RecordMaterializer)
def plan_search(parameters: Parameters, splits: Splits) -> Annotated[Plan, "search_plan"]:
    """Checks the search space, pins each model in it, and returns the plan for the trials."""
    registry = open_registry()
    warn_of_another_job(registry, parameters, splits, scratch())  # `resolve_models` says so only after the trials
    return Plan.of(parameters, registry)


@step(cache_policy=keyed_on(choosing_code), output_materializers=RecordMaterializer)
def run_trial(
    plan: Plan,
    splits: Splits,
    validation_rows: Rows,
    profile: Profile,
    selection: Selection,
    number: int,
    earlier: list[History],
    minutes: float | None,
) -> Annotated[History, "trials"]:
    """Trains with one choice of settings, and scores the model on the validation rows.

    Returns the history of the earlier trials with this one added. A trial that fails is recorded, and the search goes
    on. No trial is added once `minutes` have been used or everything has been tried.
    """
    history = History.merged(earlier, selection.primary)
    start = time.monotonic()
    if history.has_used_up(minutes):
        show_on_step({"skipped": "The time is up."})
        return history
    settings = plan.propose(number, history)
    if settings is None:
        show_on_step({"skipped": "Everything has been tried."})
        return history

    log.info(f"Trial {number}: {spelled(settings)}")
    trial = TrialRecord(number=number, settings=settings)
    selection = selection.model_copy(update={"device": step_device()})
    try:
        predictions, measured = _train_and_score(trial, plan, splits, validation_rows, profile, selection, history)
    except Pruned as error:
        trial.state = "pruned"
        trial.curve = json.loads(str(error))
        if plan.parameters.train.best_metric == selection.primary:
            trial.score = max(trial.curve, key=lambda score: history.direction * score)
    except (TrainingError, InputError) as error:
        trial.state = "failed"
        trial.cause = str(error).splitlines()[0]
    else:  # a judge that fails is not the trial's fault, and must not be cached as such
        if history.is_contender(measured):
            if selection.asks_judge:  # now, since the outputs quote the rows and are not stored
                measured[FAITHFULNESS] = selection.faithfulness(predictions)
            trial.statistics = to_stored(measured, selection.primary)
    trial.seconds = round(time.monotonic() - start, 1)
    history.trials.append(trial)

    score = None if trial.score is None else f"{label(selection.primary)} {figure(trial.score)}"
    log.info(f"Trial {number}: {', '.join(filter(None, [trial.state, score, trial.cause]))}")
    show_on_step({"settings": spelled(settings), **trial.model_dump(include={"state", "score", "cause", "seconds"})})
    for workdir in history.beaten_workdirs:
        once_outputs_are_stored(partial(discard, workdir, training_infrastructure(plan.parameters.train)))
    return history


def _train_and_score(
    trial: TrialRecord,
    plan: Plan,
    splits: Splits,
    validation_rows: Rows,
    profile: Profile,
    selection: Selection,
    history: History,
) -> tuple[Predictions, dict[str, Statistics]]:
    """Trains and scores one trial's model, and fills in the trial's `workdir`, `curve` and `score`.

    Returns its outputs on the validation rows, and their statistics.
    """
    registry = open_registry()
    parameters = with_settings(plan.parameters, trial.settings)
    model = parameters.model
    start = set_up(plan.models[model.name], registry, parameters, profile, splits)
    folder = start.fetch(registry)
    decoding = tuned_decoding(start, folder, parameters)
    base = TrainingStart.of(start, ValidationSettings.of(parameters.train, decoding, splits))

    tokenized, _ = tokenize(splits, folder, base.manifest_in(folder), scratch(), model.max_unknown_share)
    job = training_job(
        tokenized, hash_folder(tokenized.path), splits, base, parameters.train, model.random_init, model.dropout
    )
    trial.workdir = job.workdir
    job.prune_below = history.pruning_thresholds(direction(parameters.train.best_metric))
    weights = scratch()
    record = train(job, weights, training_infrastructure(parameters.train))
    trial.curve = [value for _, value in record.curve(f"eval_{parameters.train.best_metric}")]

    without_judge = job.manifest.with_decoding(**dict(decoding)).with_decoding(rerank=0)
    predictor = load_predictor(weights, without_judge, job.device, keep_engine=False)
    rows = validation_sample(validation_rows, _MOST_ROWS_A_TRIAL, scratch())
    predictions = selection.predict(predictor, rows)
    measured = selection.score(predictions)
    trial.score = measured[selection.primary].score
    return predictions, measured


@step(enable_cache=False, output_materializers=(RecordMaterializer, ConfigMaterializer, BuiltInMaterializer))
def choose_trial(
    last: list[History], parameters: Parameters
) -> tuple[
    Annotated[Parameters, "best_parameters"],
    Annotated[TrainSettings, "best_train_settings"],
    Annotated[float | None, "best_dropout"],
    Annotated[ConfigFile, "best_config"],
    Annotated[Search, "search"],
]:
    """Picks the winning trial, with whose settings the rest of the run goes on.

    Returns the winner's parameters, its training settings, its dropout, a config file that states them, and the record
    of the search. `train_model` reuses the winner's weights if it shares a disk with the trial.
    """
    history = History.merged(last, last[0].primary)
    if not history.complete:
        raise TrainingError(f"No trial finished. The first one failed with this error: {history.trials[0].cause}")

    best, reason = history.winner()
    with suppress(OSError, InputError):  # the trials may have run where this step cannot reach
        for workdir in history.workdirs_except([best]) - history.beaten_workdirs:
            discard(workdir, training_infrastructure(parameters.train))

    winner = with_settings(parameters, best.settings)
    search = Search(
        trials=list(history.trials),
        best=best.settings,
        reason=reason,
        importance=importance(history),
        config=ConfigMaterializer.location(get_step_context().get_output_artifact_uri("best_config")),
    )
    log.info(f"Trial {best.number} of {len(history.trials)} wins, since {reason}: {spelled(best.settings)}")
    shown = {"best": best.number, "reason": reason, "settings": spelled(best.settings)}
    show_on_step(shown | {"importance": search.importance or None})
    config = write_config(winner, best.settings, scratch())
    return winner, winner.train, winner.model.dropout, config, search
