"""`forget`: finds texts in ZenML's artifacts, in MLflow and in a server's records, and removes them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from gistline.launch.stack import connected, reading
from gistline_core.batch.teacher.cache import check_no_job
from gistline_core.data.forgotten import words_of
from gistline_core.data.server_records import locked, record_folder
from gistline_core.errors import InputError
from gistline_core.files import clear_pool
from gistline_core.home import home, stored, zenml_folder
from gistline_core.registry.client import Registry, local_path
from gistline_core.registry.forgetting import databases, ledger, places
from gistline_core.registry.forgetting.leftovers import files_holding
from gistline_core.registry.forgetting.places import StoredFile
from gistline_core.registry.forgetting.receipt import (
    Receipt,
    out_of_reach,
    prompts_holding,
    replacing_commands,
    unchecked_versions,
    unmatched_sources,
)
from gistline_core.registry.forgetting.traces import Traces, find_traces
from gistline_core.registry.votes import editing_votes
from gistline_core.report.refresh import editing_reports

if TYPE_CHECKING:
    from zenml.client import Client


def forget(
    phrases: Sequence[str], sources: Sequence[str], records: Sequence[Path], remove: bool, stack: str | None = None
) -> Receipt:
    """Finds some texts in the store and in the record folders, and returns the receipt. `remove` erases them.

    `phrases` may be any part of a row, while `sources` are those of whole rows.
    """
    if not all(map(words_of, phrases)):
        raise InputError("A text to forget needs at least one letter or digit.")
    for folder in records:
        if not record_folder(str(folder)):
            raise InputError(f"--record {folder}: this is not a folder that `serve --record` has written.")
    records = sorted({folder.expanduser().resolve() for folder in records})

    with connected(stack) if remove else reading(stack) as client, ExitStack() as held:
        from gistline.launch.killed_runs import idle_store

        if remove:
            held.enter_context(idle_store(client))
            check_no_job()
        downloads = Path(held.enter_context(TemporaryDirectory(prefix="gistline-")))
        store = _Store.open(client, records, downloads)
        registry = store.registry
        if remove:
            held.enter_context(editing_reports(registry))
            for name in registry.names():
                held.enter_context(editing_votes(registry, name))
        earlier = ledger.entries(registry)
        traces = find_traces(phrases, sources, earlier, lambda: places.stored_rows(store.files))
        found = store.search(traces)
        versions = [version for name in registry.names() for version in registry.versions(name)]
        learnt = ledger.learners(registry, versions, traces.forgotten)

        run_id = None
        if remove:
            run_id = ledger.add_entry(registry, traces.forgotten)  # first, so that an interruption leaves the ban
            store.erase(found, traces)

        accounted_for = set() if remove else {*(file.path for file in found.files), *found.databases}
        leftovers = [
            f"{path} holds the text, in a form that gistline does not edit."
            for root in (zenml_folder(), *records)
            for path in files_holding(root, traces.forgotten, accounted_for)
        ]

        in_doubt = [version for version in versions if version not in learnt] if phrases else []
        receipt = Receipt(
            time=datetime.now(UTC),
            removed=remove,
            texts=len(phrases) + len(sources),
            rows=traces.row_count,
            places=found.addresses(),
            versions=list(map(str, learnt)),
            commands=replacing_commands(registry, versions, learnt),
            not_reached=[
                *leftovers,
                *prompts_holding(versions, traces.forgotten),
                *unmatched_sources(sources, traces),
                *unchecked_versions(registry, in_doubt, traces, earlier),
                *out_of_reach(registry, versions, learnt, records),
                *store.limits(),
            ],
            mlflow_run_id=run_id,
        )
        if run_id:
            ledger.add_receipt(registry, run_id, receipt.model_dump(mode="json"), traces.forgotten)
    return receipt


@dataclass(frozen=True)
class _Found:
    """The files, artifacts and databases that hold a trace of a forgotten text."""

    files: list[StoredFile]
    edited: list[Any]
    """The ZenML artifacts that some of those files belong to."""
    discarded: list[Any]
    """The artifacts that were made from the rows and cannot be edited, which a later run makes again."""
    unverifiable: list[Any]
    """Such artifacts whose rows are gone, so that they may hold anything. They are discarded too."""
    databases: list[Path]

    def addresses(self) -> dict[str, list[str]]:
        """The address of everything found, by its kind."""
        kinds = [(file.kind, file.address) for file in self.files]
        kinds += [("tokens" if _holds(one, "Tokenized") else "predictions", one.uri) for one in self.discarded]
        kinds += [("databases", str(path)) for path in self.databases]
        return {kind: [address for other, address in kinds if other == kind] for kind, _ in sorted(kinds)}


@dataclass(frozen=True)
class _Store:
    """The places where gistline keeps texts: ZenML's artifacts, MLflow's files, logs and record folders."""

    client: "Client"
    registry: Registry
    artifacts: list[tuple[Any, list[StoredFile]]]
    """Each of gistline's artifacts that still has files, apart from models, with those files."""
    other_files: list[StoredFile]
    records: list[Path]

    @classmethod
    def open(cls, client: "Client", records: list[Path], downloads: Path) -> "_Store":
        """The store of the client's stack. Remote files are copied into the folder `downloads`."""
        from steps.runtime.artifact_copies import local_copy, publish
        from steps.runtime.stored_artifacts import own_artifacts

        artifacts = []
        for artifact in own_artifacts(client):
            if not _holds(artifact, "ModelFolder") and (folder := local_copy(client, artifact, downloads)):
                is_copy = folder.is_relative_to(downloads)
                artifacts.append(
                    (artifact, places.files_in(folder, artifact.uri, publish=publish if is_copy else None))
                )

        registry = Registry.for_tracker(client.active_stack.experiment_tracker)
        log_roots = filter(None, [zenml_folder(), local_path(client.active_stack.artifact_store.path)])
        other_files = places.mlflow_files(registry, downloads) + places.own_files(log_roots)
        return cls(client, registry, artifacts, other_files, records)

    @property
    def files(self) -> list[StoredFile]:
        artifact_files = [file for _, files in self.artifacts for file in files]
        return artifact_files + self.other_files + [file for folder in self.records for file in _records_in(folder)]

    def search(self, traces: Traces) -> _Found:
        """What holds a trace. Tokens and a sharded prediction's parts count if any rows of their run do."""
        files = places.with_traces(self.files, traces)
        paths = {file.path for file in files}
        edited = [artifact for artifact, own in self.artifacts if any(file.path in paths for file in own)]

        runs_with_rows = {_run(artifact) for artifact, _ in self.artifacts if _holds(artifact, "Splits", "Spool")}
        runs_with_traces = {_run(artifact) for artifact in edited if _holds(artifact, "Splits", "Spool")}
        derived = [artifact for artifact, _ in self.artifacts if _holds(artifact, "Tokenized", "Spool")]
        return _Found(
            files,
            edited,
            discarded=[artifact for artifact in derived if _run(artifact) in runs_with_traces],
            unverifiable=[artifact for artifact in derived if _run(artifact) not in runs_with_rows],
            databases=[path for path in _databases() if databases.has_traces(path, traces)],
        )

    def erase(self, found: _Found, traces: Traces) -> None:
        """Removes what was found. No later run takes an edited artifact from the cache."""
        from steps.runtime.stored_artifacts import discard, expire_cache

        for artifact in found.edited:
            expire_cache(self.client, artifact)
        for artifact in (*found.discarded, *found.unverifiable):
            discard(self.client, artifact)
        for path in _databases():
            databases.erase(path, traces)

        places.erase([file for file in found.files if file.kind != "records" and file.path.exists()], traces)
        clear_pool(home("rows"))
        for folder in self.records:
            with locked(folder):  # a server may have written more since the search
                places.erase(places.with_traces(_records_in(folder), traces), traces)

    def limits(self) -> Iterator[str]:
        """Yields a sentence for each kind of copy that `forget` cannot search."""
        if any(path.is_dir() for path in stored("checkpoints").glob("*")):
            yield "The checkpoints of unfinished trainings may have learnt the text. `models prune` deletes them."
        if not self.client.zen_store.is_local_store():
            yield "The ZenML server's database was not searched. Errors and warnings there may quote the text."
        if not self.registry.is_sqlite:
            yield f"The database of MLflow at {self.registry.address} was not searched. Its verdicts may quote a cell."
        if not local_path(self.client.active_stack.artifact_store.path):
            yield "The remote artifact store's logs were not searched, nor the old versions that it may keep of files."
        yield "Hugging Face's cache of Hub datasets was not searched, nor a teacher's cache on a pod or other machine."
        yield "Backups, exports, and reports or predictions that were written outside the store were not searched."


def _records_in(folder: Path) -> list[StoredFile]:
    return [file for file in places.files_in(folder, kind="records") if file.path.suffix == ".jsonl"]


def _databases() -> list[Path]:
    """The local databases of ZenML and MLflow."""
    return sorted([*zenml_folder().glob("local_stores/*/zenml.db"), *stored().glob("mlflow.db")])


def _holds(artifact: Any, *type_names: str) -> bool:
    """Whether a ZenML artifact is of one of the types with these names."""
    return artifact.data_type.attribute in type_names


def _run(artifact: Any) -> Any:
    """The id of the run that made a ZenML artifact."""
    return artifact.producer_pipeline_run_id
