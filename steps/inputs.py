"""The steps that read what lies outside the run: the data, the models and the metrics.

They are never cached. The cache keys of later steps depend on what these steps found.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from zenml import step
from zenml.client import Client
from zenml.materializers import BuiltInContainerMaterializer, BuiltInMaterializer

from gistline_core.config import DataSettings, Parameters
from gistline_core.data.loading import load_splits
from gistline_core.data.preprocessing import applied_functions
from gistline_core.data.profile import Profile
from gistline_core.data.readers import Origin
from gistline_core.data.rows import Rows, Splits
from gistline_core.errors import InputError, withholding_messages
from gistline_core.files import share_storage
from gistline_core.home import home
from gistline_core.inference.manifest import DEFAULT_RERANK_JUDGE, Decoding
from gistline_core.messages import log
from gistline_core.models.folder import read_manifest, stored_manifest
from gistline_core.models.judges import with_pinned_judge
from gistline_core.models.pins import ModelPin, pin_model
from gistline_core.models.trained_rows import trained_keys
from gistline_core.promotion.jobs import Challenge
from gistline_core.promotion.required_review import check_test_rows
from gistline_core.registry.client import Registry
from gistline_core.registry.forgetting.ledger import all_forgotten, has_learnt
from gistline_core.registry.privacy import check_name
from gistline_core.registry.requirements import check_can_register
from gistline_core.registry.version import Version
from gistline_core.scoring.metrics.metric import Scoring
from gistline_core.scoring.preparation import check_columns, for_language, how_to_get_a_decision, pin_metrics
from gistline_core.search.decoding import alternatives_to
from gistline_core.search.selection import Selection
from gistline_core.tasks import TASKS
from gistline_core.tasks.model_setup import set_up, tuned_decoding, warn_of_lost_guard
from gistline_core.training.job import TrainingStart, ValidationSettings
from materializers import RecordMaterializer, RowsMaterializer, SplitsMaterializer
from steps.runtime.context import open_registry, scratch, show_on_step
from steps.runtime.masking import check_later_steps
from steps.runtime.resources import check_every_step, step_device
from steps.runtime.stored_weights import forget_damaged_weights


@step(enable_cache=False, output_materializers=(SplitsMaterializer, RowsMaterializer, RecordMaterializer))
def load_data(
    task: str, settings: DataSettings, test_only: bool = False, unlabelled: bool = False
) -> tuple[Annotated[Splits, "data_splits"], Annotated[Rows, "test_rows"], Annotated[Profile, "data_profile"]]:
    """Reads and splits the data. Returns the splits, the test rows and the data's profile.

    The test rows are also an artifact of their own, so that the baselines stay cached when only the training rows
    change. With `unlabelled`, rows without targets are kept for a teacher.
    """
    check_every_step()
    registry = open_registry()
    if not test_only:
        check_can_register(registry)
    check_later_steps(settings.preprocess)
    forgotten = all_forgotten(registry)
    with withholding_messages(settings.preprocess):
        splits, profile = load_splits(settings, TASKS[task].columns, scratch(), test_only, forgotten, unlabelled)
    share_storage(splits.path, home("rows"))
    titles = ("Files", "Columns", "Prompt", "Rows", "Left out", "Summaries", "Corrections", "Leakage")
    show_profile(profile, titles, profile.warnings)
    return splits, splits.with_columns("test"), profile


@step(enable_cache=False, output_materializers=RowsMaterializer)
def take_test_rows(splits: Splits) -> Annotated[Rows, "test_rows"]:
    """Returns the test rows with all their columns, for splits that a user's own step has changed."""
    return splits.with_columns("test")


@step(enable_cache=False, output_materializers=RowsMaterializer)
def take_validation_rows(splits: Splits) -> Annotated[Rows, "validation_rows"]:
    """Returns the validation rows with all their columns, for the steps that make choices on them."""
    return splits.with_columns("validation")


@step(
    enable_cache=False,
    output_materializers=(RecordMaterializer, BuiltInMaterializer, BuiltInContainerMaterializer),
    substitutions={"role": "untuned"},
)
def resolve_models(
    parameters: Parameters,
    profile: Profile | None = None,
    splits: Splits | None = None,
    decoding: dict[str, Any] | None = None,
) -> tuple[
    Annotated[TrainingStart, "base_model"],
    Annotated[ModelPin, "{role}_model"],
    Annotated[ModelPin | None, "champion_model"],
    Annotated[Decoding, "decoding"],
    Annotated[list[dict[str, Any]], "other_decodings"],
]:
    """Pins the models of a run, and works out how they decode. `decoding` sets further `generate` keys.

    Returns the model to train from; the same model as it is run untuned; the champion, or None unless there is one and
    there are `splits` to train on; the decoding of the model that will be trained; and the changes to that decoding
    that are worth trying.
    """
    parameters = parameters.with_decoding(decoding)
    registry = open_registry()
    model = set_up(pin_model(parameters.model, registry), registry, parameters, profile, splits)
    folder = model.fetch(registry, weights=False)
    model = _with_pinned_judge(model, folder, parameters.model.local_files_only)
    tuned = tuned_decoding(model, folder, parameters)
    if tuned.rerank:
        manifest = model.manifest_in(folder)
        tuned = tuned.model_copy(update={"rerank_judge": manifest.decoding.rerank_judge})
        if splits:  # The untuned baseline is not worth the judge's time.
            model = model.run_as(manifest.with_decoding(rerank=0, rerank_judge=DEFAULT_RERANK_JUDGE))
    # A model whose training starts from a registered version keeps that version's decoding. So does one that reranks,
    # since each alternative would have the judge read all the validation rows.
    keeps_decoding = stored_manifest(folder) or tuned.rerank
    alternatives = [] if keeps_decoding else alternatives_to(tuned, parameters.fixed_decoding)

    if parameters.train.extra:
        from gistline_core.training.arguments import check_extra

        check_extra(parameters.train)

    champion = None
    validation = ValidationSettings()
    note = f"Model: {model.name} ({model.revision[:8]})"
    if splits:
        check_name(registry, parameters.registered_name, parameters.data.preprocess, applied_functions(splits.path))
        if has_learnt(trained_keys(folder), all_forgotten(registry)):
            raise InputError(
                f"{model.name} learnt a text that was forgotten, and so would any model that is trained from it.\n"
                "Start from its base model, with --model."
            )
        if model.origin != "registry" and not parameters.train.trains:
            raise InputError("With train.num_train_epochs=0, --model must be a registered model, such as NAME@1.")
        check_test_rows(parameters.gate, len(splits["test"]))
        validation = ValidationSettings.of(parameters.train, tuned, splits)
        if version := _champion(registry, parameters, splits):
            champion = _pin_champion(registry, version, profile, parameters.model.local_files_only)
            warn_of_lost_guard(str(version), read_manifest(registry.place(version)), parameters)
        note += f", to be compared with {version or parameters.gate.incumbent or 'itself before this training'}"

    log.info(note)
    learns_from_llm = parameters.teacher.name or (profile and profile.origins.get(Origin.TEACHER))
    if splits and learns_from_llm and (advice := how_to_get_a_decision(parameters, splits.with_columns("test"))):
        log.info(advice)
    show_on_step({"model": model.name, "revision": model.revision, "champion": champion.name if champion else None})
    return TrainingStart.of(model, validation), model, champion, tuned, alternatives


@step(enable_cache=False, output_materializers=RecordMaterializer)
def resolve_metrics(
    parameters: Parameters, test_rows: Rows, for_gate: bool = True
) -> tuple[Annotated[Scoring, "scoring"], Annotated[Selection, "selection"]]:
    """Pins the judge and the code of the user's metrics, so that a wrong one is reported before training.

    Returns the settings for scoring the test rows, and the settings for choices on the validation rows. With
    `for_gate`, the former judge as many rows as it takes to replace a champion, if there is one.
    """
    score, gate = parameters.test_scores, parameters.gate
    check_columns(test_rows, score.slices, gate.incumbent)
    needed = [gate.metric, *gate.floors]
    readable = for_language(score, test_rows.pairs(), needed)
    scoring = pin_metrics(readable, needed, parameters.model.local_files_only, step_device())
    selection = Selection.of(scoring, gate.primary)
    if for_gate and open_registry().champion(parameters.registered_name):
        scoring = scoring.against_champion(score)
    return scoring, selection


def show_profile(profile: Profile, titles: Iterable[str], warnings: Iterable[str]) -> None:
    """Shows the data's profile in the dashboard, and logs the facts with these titles, and these warnings."""
    facts = dict(profile.facts())
    # A prompt may hold example texts, and the dashboard's metadata quotes none.
    show_on_step(facts | {"Prompt": None, "Warnings": profile.warnings or None})

    for title in titles:
        text = facts.get(title, "none")
        if not text.startswith("none"):
            heading = f"{title}: "
            log.info(heading + text.replace("\n", "\n" + " " * len(heading)))
    for warning in warnings:
        log.warning(warning)


def _champion(registry: Registry, parameters: Parameters, splits: Splits) -> Version | None:
    """The champion that this run must beat, or None if there is no champion or it is damaged.

    The damaged weights of any version are also dropped from ZenML's cache, so that this run trains them afresh. A
    champion of another task is refused.
    """
    champion = registry.champion(parameters.registered_name)
    versions = registry.versions(parameters.registered_name)
    damaged = [version for version in versions if registry.damage(version, thorough=version == champion)]
    forget_damaged_weights(Client(), [version.zenml_run_id for version in damaged])

    if not champion:
        return None
    if champion.task != parameters.task:
        raise InputError(f"{champion} is a {champion.task} model. Give this {parameters.task} model its own --name.")
    if champion in damaged:
        log.warning(
            f"{champion} is damaged: {registry.damage(champion)}. If this run makes the same model, it is restored."
        )
        return None
    Challenge.of_splits(registry, champion, splits, scratch()).warn(parameters.gate)
    return champion


def _pin_champion(registry: Registry, champion: Version, profile: Profile | None, offline: bool) -> ModelPin:
    """The champion's pin, which says whether it was trained on other columns than this run reads."""
    folder = registry.place(champion)
    inputs = read_manifest(folder).inputs
    differs = inputs is not None and (profile is None or inputs != profile.inputs)
    pin = registry.pin(str(champion)).model_copy(update={"reads_own_columns": differs}).without_guard(folder)
    try:
        return _with_pinned_judge(pin, folder, offline)
    except InputError as error:
        raise InputError(f"The champion {champion} cannot be run without the judge that it uses. {error}") from error


def _with_pinned_judge(model: ModelPin, folder: Path, offline: bool) -> ModelPin:
    """The model's pin, in which the judge that reranks has its present revision. That judge is fetched and tried."""
    manifest = model.manifest_in(folder)
    manifest.check_reranking()
    decoding = with_pinned_judge(manifest.decoding, offline, trial=True, device=step_device())
    return model if decoding == manifest.decoding else model.run_as(manifest.with_decoding(**dict(decoding)))
