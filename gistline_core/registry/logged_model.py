"""Stores a model folder as an MLflow pyfunc model that needs neither gistline nor ZenML."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
from mlflow.entities import LoggedModelOutput, LoggedModelStatus
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from gistline_core.files import hash_folder, link_folder
from gistline_core.home import home
from gistline_core.inference.loading import GUARD_CONFIG
from gistline_core.inference.manifest import REQUEST_PARAMETERS, Manifest
from gistline_core.models.folder import read_manifest
from gistline_core.registry.client import MODEL_SUBFOLDER, Registry, local_path

# Listed here because MLflow's inference of requirements is slow, and omits torch or pins a local build.
REQUIREMENTS = (
    "mlflow",
    "torch",
    "transformers",
    "ctranslate2",
    "sentencepiece",
    "py3langid",
    "pydantic",
    "regex",
    "xxhash",
)
_INFERENCE = Path(__file__).parents[1] / "inference"


def signature(manifest: Manifest) -> ModelSignature:
    """The model's MLflow signature: texts or records in, texts out, and the stored decoding as default params."""
    stored = manifest.decoding.model_dump()
    decoding = [ParamSpec(name, kind, stored[name]) for name, kind in REQUEST_PARAMETERS.items()]
    parameters = ParamSchema([*decoding, ParamSpec("warnings", "boolean", False)])
    inputs: list[Any] = [ColSpec("string")]
    if manifest.inputs and manifest.inputs.is_composed:
        top_level_columns = dict.fromkeys(column.partition(".")[0] for column in manifest.inputs.columns)
        inputs = [ColSpec(AnyType(), name) for name in top_level_columns]
    return ModelSignature(Schema(inputs), Schema([ColSpec("string")]), parameters)


@contextmanager
def logged_model(registry: Registry, run_id: str, name: str, folder: Path) -> Iterator[str]:
    """Stores the folder as a logged model of an MLflow run, and yields that model's id.

    If the block fails, the logged model and its files are deleted.
    """
    client = registry.client
    experiment_id = client.get_run(run_id).info.experiment_id
    logged = client.create_logged_model(experiment_id, name.replace(".", "_"), source_run_id=run_id)
    try:
        store_files(registry, logged, folder)
        client.finalize_logged_model(logged.model_id, LoggedModelStatus.READY)
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
        yield logged.model_id
    except BaseException:
        with suppress(Exception):  # a failed clean-up must not hide the original error
            registry.delete_files(logged.artifact_location)
            client.delete_logged_model(logged.model_id)
        raise


def store_files(registry: Registry, logged: Any, folder: Path) -> None:
    """Writes the folder as a pyfunc model to the logged model's artifact location, over what is there.

    On a local store the weights are linked, not copied.
    """
    with TemporaryDirectory(dir=home("scratch")) as temporary:
        saved = Path(temporary) / "pyfunc"
        description = Model(
            run_id=logged.source_run_id, model_id=logged.model_id, artifact_path=logged.artifact_location
        )
        _save_without_weights(read_manifest(folder), description, Path(temporary), saved)
        link_folder(folder, saved / MODEL_SUBFOLDER)
        if destination := local_path(logged.artifact_location):
            shutil.rmtree(destination, ignore_errors=True)
            link_folder(saved, destination)
        else:
            registry.repository(logged.artifact_location).log_artifacts(str(saved))


def _save_without_weights(manifest: Manifest, description: Model, scratch: Path, destination: Path) -> None:
    """Saves the pyfunc model's code, signature and requirements to `destination`, with an empty model folder.

    Given the real folder, MLflow would copy the weights.
    """
    (scratch / "model").mkdir()
    package = _bundle_code(scratch)
    mlflow.pyfunc.save_model(
        str(destination),
        mlflow_model=description,
        python_model=str(Path(__file__).with_name("pyfunc_model.py")),
        artifacts={"model": str(scratch / "model")},
        code_paths=[str(package)],
        model_config={"package": package.name, **GUARD_CONFIG},
        signature=signature(manifest),
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
    )


def _bundle_code(scratch: Path) -> Path:
    """Copies the inference package into `scratch`, under a name made from its content, and returns the copy's path.

    MLflow puts the copy first on `sys.path`, where it must not shadow another version's copy.
    """
    bundle = scratch / "bundle"
    shutil.copytree(_INFERENCE, bundle, ignore=shutil.ignore_patterns("__pycache__"))
    return bundle.rename(scratch / f"gistline_model_{hash_folder(bundle)[:12]}")
