"""Opens MLflow's model registry, and reads its versions and their files."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlparse
from urllib.request import url2pathname

from filelock import FileLock

from gistline_core.addresses import without_secrets
from gistline_core.errors import GistlineError, InputError
from gistline_core.files import atomic_directory, disk_size, files_under, hash_values
from gistline_core.home import home, host_lock, stored, zenml_folder
from gistline_core.messages import log
from gistline_core.models.folder import changed_file, evident_damage, fingerprint
from gistline_core.models.pins import ModelPin
from gistline_core.registry.embedded_store import (
    EmbeddedCopy,
    SqliteReader,
    create_embedded_store,
    embedded_database,
    embedded_uri,
    upgrade_embedded_store,
)
from gistline_core.registry.lease import SUFFIX, leased
from gistline_core.registry.mlflow_internals import keep_artifacts_in
from gistline_core.registry.version import CHAMPION, RUN_CONFIG_FILE, Version
from gistline_core.relocation import own_location
from gistline_core.user_cache import cache_folder, user_lock

if TYPE_CHECKING:
    import numpy as np
    from mlflow import MlflowClient
    from numpy.typing import NDArray

MODEL_SUBFOLDER = "artifacts/model"
FROM_THE_TRACKER: set[str] = set()
"""The environment variables that this process has filled with a stack's credentials, which MLflow reads only there."""
_MODEL_ID = re.compile(r"(?<=/)m-[0-9a-f]{32}(?=/|$)")


def local_path(uri: str) -> Path | None:
    """The path of a `file:` URI or of a plain path. None for a remote URI."""
    parts = urlparse(uri)
    if not parts.scheme:
        return Path(uri)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path))
    return None


def download_folder(version: Version) -> Path:
    """The folder that the files of a version in a remote store are downloaded to."""
    return cache_folder("downloads") / version.fingerprint


class Registry:
    """One MLflow model registry: its names, their versions, and the versions' files.

    Reading changes nothing in the user's store. Only `client` and the locks open it for writing.
    """

    def __init__(self, uri: str) -> None:
        self.uri = uri
        # Given None, MLflow derives the registry from the tracking URI. For Databricks, that is Unity Catalog.
        self.registry_uri = os.environ.get("MLFLOW_REGISTRY_URI") or (None if uri.startswith("databricks") else uri)
        self._is_embedded = uri == embedded_uri()
        self._is_open = False
        self._intact_fingerprints: set[str] = set()

    @classmethod
    def for_tracker(cls, tracker: Any = None) -> Self:
        """The registry at `MLFLOW_TRACKING_URI`, or else the stack's MLflow tracker's, or else the embedded one.

        A tracker's credentials are put into the environment variables that are not set yet.
        """
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            return cls(uri)
        if tracker is None or tracker.flavor != "mlflow":
            return cls(embedded_uri())

        for key in ("tracking_username", "tracking_password", "tracking_token", "tracking_insecure_tls"):
            variable = f"MLFLOW_{key.upper()}"
            if variable not in os.environ and (value := getattr(tracker.config, key)):
                os.environ[variable] = str(value)
                FROM_THE_TRACKER.add(variable)
        return cls(tracker.get_tracking_uri())

    @property
    def is_sqlite(self) -> bool:
        return self.uri.startswith("sqlite:")

    @property
    def address(self) -> str:
        """The URI without its user name, password and query, to be shown in messages."""
        return str(without_secrets(self.uri))

    @cached_property
    def client(self) -> "MlflowClient":
        """MLflow's client, connected and tried on first use. Raises GistlineError if MLflow cannot be used."""
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # its default waits for minutes
        from mlflow.exceptions import MlflowException

        if self.is_sqlite:
            keep_artifacts_in(stored("mlflow"))
        # Two first openings of a SQLite store collide.
        lock = self.lock("open") if self._is_embedded else user_lock(f"registry-{hash_values(self.uri)[:16]}")
        try:
            with lock:
                client = self._connect()
                client.search_registered_models(max_results=1)
        except MlflowException as error:
            cause = error.message.splitlines()[0].replace(self.uri, self.address)[:200]
            raise GistlineError(
                f"MLflow at {self.address} cannot be used: {cause}\n"
                "Check MLFLOW_TRACKING_URI, or the stack's experiment tracker."
            ) from error
        self._is_open = True
        return client

    def _connect(self) -> "MlflowClient":
        """A new MLflow client. The embedded store is created first, or migrated if its schema is out of date."""
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        if self._is_embedded:
            create_embedded_store()
        try:
            return MlflowClient(self.uri, self.registry_uri)
        except MlflowException as error:
            if not self._is_embedded or "out-of-date database schema" not in error.message:
                raise
        upgrade_embedded_store()
        return MlflowClient(self.uri, self.registry_uri)

    @cached_property
    def _reader(self) -> SqliteReader | None:
        """The quick reader of the embedded registry. None for any other, which is read through MLflow."""
        if self._is_embedded and self.registry_uri == self.uri:
            return SqliteReader.open(embedded_database())
        return None

    @cached_property
    def _copy(self) -> EmbeddedCopy:
        return EmbeddedCopy(embedded_database())

    @property
    def _reading_client(self) -> "MlflowClient":
        """MLflow's client, for reading. It is on a copy of the embedded store, until that is opened for writing."""
        if self._is_open or not self._is_embedded or not embedded_database().exists():
            return self.client
        from mlflow import MlflowClient

        keep_artifacts_in(stored("mlflow"))
        copy = self._copy.uri()
        return MlflowClient(copy, copy if self.registry_uri == self.uri else self.registry_uri)

    def lock(self, purpose: str) -> FileLock:
        """A file lock, not yet acquired, that this host's processes share for this registry and purpose."""
        registry = "embedded" if self._is_embedded else self.uri  # the store may be mounted at several paths
        return host_lock(f"registry-{hash_values(registry, purpose)[:16]}")

    @contextmanager
    def exclusive(self, purpose: str, name: str) -> Iterator[Callable[[], None]]:
        """Holds a lock on a registered name among all hosts, and yields a function that raises if the lock is lost.

        The lock is needed because MLflow has no compare-and-swap.
        """
        is_shared = not (self.registry_uri or self.uri).startswith("sqlite:")
        lease = leased(self.client, f"{name}.{purpose}") if is_shared else nullcontext(lambda: None)
        with self.lock(f"{purpose} {name}"), lease as confirm:
            yield confirm

    def names(self) -> list[str]:
        """The registered names in order, without those that only stand for a lock."""
        if self._reader:
            names = self._reader.names()
        else:
            names = [model.name for model in _all_pages(self._reading_client.search_registered_models)]
        return [name for name in names if not name.endswith(SUFFIX)]

    def entry(self, name: str) -> Any:
        """MLflow's registered model of this name, with its aliases and tags. None if there is no such name."""
        if self._reader:
            return self._reader.entry(name)
        from mlflow.exceptions import MlflowException

        try:
            return self._reading_client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def versions(self, name: str) -> list[Version]:
        """The versions of gistline's models under this name, oldest first. Empty for an unknown name.

        A copy that MLflow made of a version is among them, and names the same logged model as its original.
        """
        versions = []
        for found in self.mlflow_versions(name):
            if version := Version.from_mlflow(found, found.aliases):
                if model_ids := _MODEL_ID.findall(found.storage_location):
                    version.model_uri = f"models:/{model_ids[-1]}"
                versions.append(version)
        return sorted(versions, key=lambda version: version.version)

    def mlflow_versions(self, name: str) -> list[SimpleNamespace]:
        """MLflow's record of each version of a name, whichever tool registered it.

        Each has its `source` as it was given, the `storage_location` that this leads to, and the name's `aliases`.
        """
        if self._reader:
            return self._reader.versions(name)
        if not (entry := self.entry(name)):
            return []

        client = self._reading_client
        versions = []
        quoted_name = f"'{name}'" if '"' in name else f'"{name}"'
        for found in _all_pages(client.search_model_versions, filter_string=f"name = {quoted_name}"):
            location = found.source
            if location.startswith("models:/") and not _MODEL_ID.search(location):  # a copy of another version
                location = client.get_model_version_download_uri(name, found.version)
            versions.append(SimpleNamespace(**dict(found) | {"storage_location": location, "aliases": entry.aliases}))
        return versions

    def champion(self, name: str) -> Version | None:
        """The version of this name that has the `champion` alias, or None."""
        return next((version for version in self.versions(name) if CHAMPION in version.aliases), None)

    def get(self, reference: str) -> Version:
        """The version that `NAME@N`, `NAME@ALIAS` or `NAME` (its champion) refers to. Raises InputError if none."""
        name, _, wanted = reference.partition("@")
        if not (versions := self.versions(name)):
            raise InputError(f"No model is registered as {name}. Registered: {', '.join(self.names()) or 'none'}.")
        for version in versions:
            if (wanted or CHAMPION) in (str(version.version), *version.aliases):
                return version

        missing = f"version {wanted}" if wanted else "champion"
        raise InputError(f"{name} has no {missing}. Name a version: {', '.join(map(str, versions[-5:]))}.")

    def has(self, name: str) -> bool:
        """Whether a model is registered under this name."""
        return self.entry(name) is not None

    def has_run(self, run_id: str) -> bool:
        """Whether this MLflow has the run, which outlasts the version that it made."""
        if self._reader:
            return self._reader.run_location(run_id) is not None
        from mlflow.exceptions import MlflowException

        try:
            self._reading_client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return False
            raise
        return True

    def runs(self, experiment: str) -> list[Any]:
        """The runs of the MLflow experiment of this name, deleted ones included. Empty if there is no such name."""
        if self._reader and not self._reader.has_experiment(experiment):
            return []
        from mlflow.entities import ViewType

        client = self._reading_client
        if not (found := client.get_experiment_by_name(experiment)):
            return []
        return list(_all_pages(client.search_runs, experiment_ids=[found.experiment_id], run_view_type=ViewType.ALL))

    def pin(self, reference: str) -> ModelPin:
        """A pin of the version that the reference names at this moment, with that version's fingerprint."""
        version = self.get(reference)
        return ModelPin(origin="registry", name=str(version), revision=version.fingerprint)

    def fetch(self, reference: str) -> Path:
        """The local Hugging Face folder of the version that the reference names. Raises InputError if damaged."""
        return self.folder(self.get(reference))

    def location(self, version: Version) -> str:
        """The URI of the version's MLflow pyfunc model in the artifact store."""
        location = self._reader.location(version.model_id) if self._reader else None
        return self._here(location or self._reading_client.get_logged_model(version.model_id).artifact_location)

    def _here(self, uri: str) -> str:
        """An artifact URI as MLflow records it, pointed at this store's own files if the embedded store has moved."""
        return own_location(zenml_folder(), uri) if self._is_embedded else uri

    def size(self, version: Version) -> int | None:
        """The bytes in the version's model files. None if they are in a bucket, which may need other credentials."""
        location = self.location(version)
        if root := local_path(location):
            return disk_size(files_under(root / MODEL_SUBFOLDER))
        if location.startswith(("mlflow-artifacts:", "http:", "https:")):
            return sum(file.file_size or 0 for file in self.repository(location).list_artifacts(MODEL_SUBFOLDER))
        return None

    def folder(self, version: Version) -> Path:
        """The version's local Hugging Face folder, checked to be intact. Raises InputError if it is damaged."""
        if version.fingerprint not in self._intact_fingerprints and (damage := self.damage(version)):
            raise InputError(
                f"{version} is damaged: {damage} (in {self.place(version)}).\n"
                "Run the command that trained it again, which restores it; or use a backup, or another version."
            )
        self._intact_fingerprints.add(version.fingerprint)
        return self.place(version)

    def forget_checks(self) -> None:
        """Makes `folder` check each version's files again. It otherwise checks them once, to start quickly."""
        self._intact_fingerprints.clear()

    def place(self, version: Version) -> Path:
        """The version's local Hugging Face folder, which may be damaged; `folder` refuses a damaged one.

        A local store's folder is used in place. From any other store, it is downloaded unless an intact copy is here.
        """
        location = self.location(version)
        if (root := local_path(location)) is None:
            root = download_folder(version)
            with user_lock("downloads"):
                if _folder_damage(root / MODEL_SUBFOLDER, version):
                    shutil.rmtree(root, ignore_errors=True)
                    with atomic_directory(root) as partial:
                        self.repository(location).download_artifacts(MODEL_SUBFOLDER, str(partial))
        return root / MODEL_SUBFOLDER

    def trained_keys(self, version: Version) -> "NDArray[np.uint64]":
        """The hashes of the sources that a version and its ancestors were trained on. No weights are downloaded."""
        from gistline_core.models.trained_rows import KEYS_FILE, trained_keys

        location = self.location(version)
        if root := local_path(location):
            return trained_keys(root / MODEL_SUBFOLDER)
        with TemporaryDirectory() as folder:
            file = self.repository(location).download_artifacts(f"{MODEL_SUBFOLDER}/{KEYS_FILE}", folder)
            return trained_keys(Path(file).parent)

    def damage(self, version: Version, thorough: bool = True) -> str | None:
        """A phrase that says what is wrong with the version's model files, or None if nothing is.

        Without `thorough`, it finds only what shows without reading or downloading the weights.
        """
        if thorough:
            return _folder_damage(self.place(version), version)
        root = local_path(self.location(version))
        return evident_damage(root / MODEL_SUBFOLDER) if root else None

    def files(self, version: Version) -> str:
        """The path or URI of the folder with the version's config, report, model card and test predictions."""
        return self.run_files(version.mlflow_run_id)

    def run_files(self, run_id: str) -> str:
        """The path or URI of the folder with an MLflow run's files."""
        location = self._reader.run_location(run_id) if self._reader else None
        location = self._here(location or self._reading_client.get_run(run_id).info.artifact_uri)
        return str(local_path(location) or location)

    def has_file(self, version: Version, name: str) -> bool:
        """Whether the version's MLflow run has a file of this name."""
        files = self.files(version)
        if Path(files).is_absolute():
            return Path(files, name).is_file()
        return name in [file.path for file in self.repository(files).list_artifacts()]

    def download_file(self, version: Version, name: str, folder: Path) -> Path:
        """Copies a file of the version's MLflow run into the folder, and returns the copy's path."""
        files = self.files(version)
        if Path(files).is_absolute():
            return shutil.copyfile(Path(files, name), folder / name)
        return Path(self.repository(files).download_artifacts(name, str(folder)))

    def read_file(self, version: Version, name: str) -> bytes | None:
        """The content of a file of the version's MLflow run. None if there is no such file."""
        if not self.has_file(version, name):
            return None
        with TemporaryDirectory() as folder:
            return self.download_file(version, name, Path(folder)).read_bytes()

    def parameters(self, version: Version) -> dict[str, Any]:
        """The parameters that the version was trained with, as plain values. Empty if its run has no config.

        They are only to be shown. They may name code, which is never run from here.
        """
        config = json.loads(self.read_file(version, RUN_CONFIG_FILE) or "{}")
        return dict(without_secrets(config.get("parameters", {})))

    def delete_files(self, location: str) -> None:
        """Deletes the artifacts at a location. For a SQLite store, it spares any folder outside gistline's home."""
        if not (folder := local_path(location)):
            self.repository(location).delete_artifacts()
        elif self.is_sqlite and not folder.resolve().is_relative_to(home().resolve()):
            log.warning(f"Leaving {folder}, which lies outside this store.")
        else:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                folder.parent.rmdir()  # MLflow gives each model's files a folder of their own

    def repository(self, location: str) -> Any:
        """MLflow's artifact repository for a location, to upload, download or delete its files."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(location, tracking_uri=self.uri, registry_uri=self.registry_uri)


def _folder_damage(folder: Path, version: Version) -> str | None:
    """A phrase that says how the folder differs from the registered version, or None if it counts as intact."""
    if damage := evident_damage(folder):
        return damage
    if version.checksums:
        return changed_file(folder, version.checksums)

    # A version without recorded checksums has only its fingerprint.
    if fingerprint(folder) == version.fingerprint:
        return None
    if Path(version.base_model).is_absolute():  # its manifest holds that path, which moving a store by hand rewrites
        log.warning(f"The files of {version} can be read, but differ from those that were registered.")
        return None
    return "its files differ from those that were registered"


def _all_pages(search: Callable[..., Any], **query: Any) -> Iterator[Any]:
    """Yields every result of a paginated MLflow search."""
    page = search(**query)
    yield from page
    while page.token:
        page = search(**query, page_token=page.token)
        yield from page
