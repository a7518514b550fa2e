from pathlib import Path
from typing import Annotated

from zenml import step

from gistline_core.config.train import TrainSettings
from gistline_core.data.rows import Splits
from gistline_core.files import hash_values
from gistline_core.home import home
from gistline_core.registry.pins import ModelPin
from gistline_core.tasks.tokenized import Tokenized
from gistline_core.training.job import Job, TrainingRecord
from gistline_core.training.launch import discard, train
from gistline_core.training.packaging import ModelFolder
from materializers.model import ModelMaterializer
from materializers.records import RecordMaterializer
from steps.runtime.cache import keyed_on, training_code
from steps.runtime.context import input_hash, once_outputs_are_stored, open_registry, scratch, show_on_step
from steps.runtime.resources import step_hardware


@step(
    cache_policy=keyed_on(training_code),
    output_materializers={"trained_weights": ModelMaterializer, "training_record": RecordMaterializer},
)
def train_model(
    tokenized: Tokenized,
    splits: Splits,
    base_model: ModelPin,
    settings: TrainSettings,
    random_init: bool,
    dropout: float | None,
) -> tuple[Annotated[ModelFolder, "trained_weights"], Annotated[TrainingRecord, "training_record"]]:
    """Fine-tunes the base model, going on from the last checkpoint if this training was interrupted."""
    hardware, base_folder = step_hardware(), base_model.fetch(open_registry())
    job = Job(
        base_folder=base_folder,
        splits=splits.path,
        tokenized=tokenized.path,
        inputs_fingerprint=hash_values(input_hash("tokenized"), input_hash("splits"), base_model.revision),
        code=training_code(),
        manifest=base_model.manifest_in(base_folder).model_copy(update={"data_fingerprint": input_hash("splits")}),
        settings=settings,
        random_init=random_init,
        dropout=dropout,
        device=hardware.device or "cpu",
        threads=hardware.threads,
        processes=settings.processes or 1,
        checkpoint_root=Path(settings.checkpoint_dir or home("checkpoints")).expanduser().absolute(),
    )
    weights = ModelFolder(scratch())
    record = train(job, weights.path)
    once_outputs_are_stored(lambda: discard(job.workdir))
    show_on_step(record.model_dump(exclude={"history"}))
    return weights, record
