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
from gistline_core.inference.manifest import REQUEST_PARAMETERS, Manifest
from gistline_core.models.folder import read_manifest
from gistline_core.registry.client import MODEL_SUBFOLDER, Registry, local_path

# Stated, because MLflow's inference of them is slow, and omits torch or pins a local build.
REQUIREMENTS = ("mlflow", "torch", "transformers", "ctranslate2", "sentencepiece", "pydantic", "regex", "xxhash")
_INFERENCE = Path(__file__).parents[1] / "inference"


def signature(manifest: Manifest) -> ModelSignature:
    """Texts or records in, texts out. A request's decoding settings default to the stored ones."""
    stored = manifest.decoding.model_dump()
    parameters = ParamSchema([ParamSpec(name, kind, stored[name]) for name, kind in REQUEST_PARAMETERS.items()])
    inputs: list[Any] = [ColSpec("string")]
    if manifest.inputs and manifest.inputs.is_composed:
        inputs = [
            ColSpec(AnyType(), name) for name in dict.fromkeys(one.partition(".")[0] for one in manifest.inputs.columns)
        ]
    return ModelSignature(Schema(inputs), Schema([ColSpec("string")]), parameters)


@contextmanager
def logged_model(registry: Registry, run_id: str, name: str, folder: Path) -> Iterator[str]:
    """Yields its id. If the block fails, its files do not stay behind."""
    client = registry.client
    experiment_id = client.get_run(run_id).info.experiment_id
    logged = client.create_logged_model(experiment_id, name.replace(".", "_"), source_run_id=run_id)
    try:
        store_files(registry, logged, folder)
        client.finalize_logged_model(logged.model_id, LoggedModelStatus.READY)
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
        yield logged.model_id
    except BaseException:
        with suppress(Exception):  # the first failure is the one to tell
            registry.delete_files(logged.artifact_location)
            client.delete_logged_model(logged.model_id)
        raise


def store_files(registry: Registry, logged: Any, folder: Path) -> None:
    """On a local store the weights are linked, not copied."""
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
    """MLflow would copy the weights, so it is shown an empty folder in their place."""
    (scratch / "model").mkdir()
    package = _bundle_code(scratch)
    mlflow.pyfunc.save_model(
        str(destination),
        mlflow_model=description,
        python_model=str(Path(__file__).with_name("pyfunc_model.py")),
        artifacts={"model": str(scratch / "model")},
        code_paths=[str(package)],
        model_config={"package": package.name},
        signature=signature(manifest),
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
    )


def _bundle_code(scratch: Path) -> Path:
    """Named by content: MLflow puts it first on `sys.path`, where it must shadow no other copy."""
    bundle = scratch / "bundle"
    shutil.copytree(_INFERENCE, bundle, ignore=shutil.ignore_patterns("__pycache__"))
    return bundle.rename(scratch / f"gistline_model_{hash_folder(bundle)[:12]}")
