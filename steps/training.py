"""The steps that tokenize the data, train a model and package it."""

from typing import Annotated

from zenml import step

from gistline_core.config import TrainSettings
from gistline_core.data.rows import Splits
from gistline_core.files import hash_values, link_folder
from gistline_core.inference.manifest import Decoding, Guard
from gistline_core.messages import log
from gistline_core.models.folder import ModelFolder, package
from gistline_core.models.pins import ModelPin
from gistline_core.tasks.tokenization import Tokenized, TokenProfile, tokenize
from gistline_core.training.job import Job, TrainingRecord, TrainingStart, with_epochs
from gistline_core.training.run import discard, in_its_earlier_folder, train
from materializers import ModelMaterializer, RecordMaterializer, TokenizedMaterializer
from steps.runtime.cache_keys import keyed_on, packaging_code, tokenizing_code, training_code
from steps.runtime.context import input_hash, once_outputs_are_stored, open_registry, scratch, show_on_step
from steps.runtime.resources import checkpoint_root, step_device, training_infrastructure
from steps.runtime.stored_weights import check_weights


# A cached step names each output's materializer. Otherwise ZenML would hash the outputs in the order of a set.
@step(
    cache_policy=keyed_on(tokenizing_code),
    output_materializers={"tokenized_data": TokenizedMaterializer, "token_profile": RecordMaterializer},
)
def tokenize_data(
    splits: Splits, base_model: ModelPin, max_unknown_share: float
) -> tuple[Annotated[Tokenized, "tokenized_data"], Annotated[TokenProfile, "token_profile"]]:
    """Turns the text into token ids. Returns the tokenized splits and their profile.

    A model whose vocabulary lacks too much of the text is refused.
    """
    folder = base_model.fetch(open_registry(), weights=False)
    tokenized, profile = tokenize(splits, folder, base_model.manifest_in(folder), scratch(), max_unknown_share)
    show_on_step(dict(profile.facts()))
    for label, text in profile.facts():
        if text != "nothing":
            log.info(f"{label}: {text}")
    return tokenized, profile


@step(
    cache_policy=keyed_on(training_code),
    output_materializers={"trained_weights": ModelMaterializer, "training_record": RecordMaterializer},
)
def train_model(
    tokenized: Tokenized,
    splits: Splits,
    base_model: TrainingStart,
    settings: TrainSettings,
    random_init: bool,
    dropout: float | None,
) -> tuple[Annotated[ModelFolder, "trained_weights"], Annotated[TrainingRecord, "training_record"]]:
    """Fine-tunes the base model. Returns the trained weights and the record of the training.

    An interrupted training goes on from its last checkpoint. With no epochs, the base model's weights are returned.
    """
    if not settings.trains:
        base_folder = base_model.fetch(open_registry())
        unchanged = scratch()
        link_folder(base_folder, unchanged)
        return ModelFolder(unchanged), TrainingRecord()

    job = training_job(tokenized, input_hash("tokenized"), splits, base_model, settings, random_init, dropout)
    weights = ModelFolder(scratch())
    infrastructure = training_infrastructure(settings)
    record = train(job, weights.path, infrastructure)
    once_outputs_are_stored(lambda: discard(job.workdir, infrastructure))
    show_on_step(record.model_dump(exclude={"history"}))
    return weights, record


@step(cache_policy=keyed_on(packaging_code), output_materializers=ModelMaterializer)
def package_model(
    weights: ModelFolder, decoding: Decoding, guard: Guard | None = None
) -> Annotated[ModelFolder, "packaged_model"]:
    """Returns a model folder that holds the weights, the decoding settings and any guard.

    Packaging is a step of its own, so that changing the decoding or the guard never retrains.
    """
    check_weights(weights, "weights")
    show_on_step(decoding.model_dump())
    return package(weights.path, decoding, scratch(), guard)


def training_job(
    tokenized: Tokenized,
    tokenized_hash: str,
    splits: Splits,
    base_model: TrainingStart,
    settings: TrainSettings,
    random_init: bool,
    dropout: float | None,
) -> Job:
    """The description of one training, pointed at the checkpoints of an earlier run that began the same training.

    The calling step must have an input named `splits`.
    """
    base_folder = base_model.fetch(open_registry())
    job = Job(
        base_folder=base_folder,
        splits=splits.path,
        tokenized=tokenized.path,
        inputs_fingerprint=hash_values(tokenized_hash, input_hash("splits"), base_model.revision),
        code=training_code(),
        manifest=base_model.manifest_in(base_folder).model_copy(update={"data_fingerprint": input_hash("splits")}),
        validation=base_model.validation,
        settings=with_epochs(settings, splits),
        random_init=random_init,
        dropout=dropout,
        device=step_device(),
        processes=settings.processes or 1,
        checkpoint_root=checkpoint_root(settings),
    )
    return in_its_earlier_folder(job, training_infrastructure(settings))
