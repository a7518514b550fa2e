"""The stored files that may hold a text, and the removal of its traces from them."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gistline_core.batch.teacher import cache as teacher_cache
from gistline_core.files import atomic_file, files_under, partial_name
from gistline_core.home import stored
from gistline_core.messages import progress_bar
from gistline_core.registry.client import Registry, local_path
from gistline_core.registry.forgetting.erasers import eraser_for, rows_in
from gistline_core.registry.forgetting.traces import StoredRow, Traces
from gistline_core.registry.version import REPORT_FILE
from gistline_core.scoring.evaluation import PREDICTIONS_FILE, STATISTICS_FILE

_OWN_RUN_FILES = {PREDICTIONS_FILE, REPORT_FILE}  # a shared experiment may hold other tools' runs too
_KINDS = {".arrow": "rows", ".html": "reports", ".md": "reports", ".log": "logs", ".json": "results"}


@dataclass(frozen=True)
class StoredFile:
    """A file in a store or a record folder. For a remote store, `path` is a downloaded copy."""

    path: Path
    address: str
    """Where the file really is."""
    kind: str
    """What it holds, such as `rows` or `logs`."""
    publish: Callable[[Path, str], None] | None = None
    """Makes the remote file at an address equal to its copy, or deletes it if the copy is gone."""


def files_in(
    folder: Path, address: str = "", kind: str = "", publish: Callable[[Path, str], None] | None = None
) -> list[StoredFile]:
    """The files below a folder, which may be the copy of one at a remote `address`. `kind` defaults by file type."""
    return [
        StoredFile(
            path,
            f"{address or folder}/{path.relative_to(folder).as_posix()}",
            kind or _KINDS.get(path.suffix, "predictions"),
            publish,
        )
        for path in files_under(folder)
    ]


def own_files(roots: Iterable[Path]) -> list[StoredFile]:
    """gistline's own files that are no artifacts, and the logs below these folders."""
    files = [file for name in ("comparisons", "predictions", "schedules") for file in files_in(stored(name))]
    files += files_in(stored(teacher_cache.FOLDER), kind="teacher")
    logs = {path for root in roots for path in root.rglob("*.log") if path.is_file()} - {file.path for file in files}
    return files + [StoredFile(path, str(path), "logs") for path in sorted(logs)]


def mlflow_files(registry: Registry, downloads: Path) -> list[StoredFile]:
    """The files of gistline's trainings and evaluations in MLflow, also of deleted runs and pruned versions."""

    def publish(copy: Path, address: str) -> None:
        registry.repository(address.rpartition("/")[0]).log_artifact(str(copy))

    runs = [run for experiment in {*registry.names(), "evaluate"} for run in registry.runs(experiment)]
    files = []
    for run in runs:
        address = registry.run_files(run.info.run_id)
        if folder := local_path(address):
            run_files = files_in(folder, kind="MLflow")
        elif _OWN_RUN_FILES & {file.path for file in registry.repository(address).list_artifacts()}:
            folder = downloads / run.info.run_id
            folder.mkdir()
            registry.repository(address).download_artifacts("", str(folder))
            run_files = files_in(folder, address, "MLflow", publish)
        else:
            continue
        if _OWN_RUN_FILES & {file.path.name for file in run_files}:
            files += run_files
    return files


def stored_rows(files: list[StoredFile]) -> Iterator[StoredRow]:
    """Yields the rows in all the files."""
    for file, *_ in _linked(files):
        yield from rows_in(file.path)


def with_traces(files: list[StoredFile], traces: Traces) -> list[StoredFile]:
    """The files that hold a trace."""
    found = []
    groups = _linked(files)
    with progress_bar("Searching", len(groups)) as bar, TemporaryDirectory(prefix="gistline-") as trial:
        for links in groups:
            eraser = eraser_for(links[0].path)
            if eraser and eraser(links[0].path, Path(trial, "copy"), traces):
                found += links
            bar.update()

    # An evaluation's statistics hold its outputs again, row for row.
    statistics = {file.path.with_name(STATISTICS_FILE) for file in found if file.path.name == PREDICTIONS_FILE}
    twins = [file for file in files if file.path in statistics]
    return found + [StoredFile(file.path, file.address, "predictions", file.publish) for file in twins]


def erase(files: list[StoredFile], traces: Traces) -> None:
    """Replaces each file with one that has no traces. Files that were hard links to one another stay so.

    Whole rows go last: if this is interrupted, the next search needs them to know their other traces.
    """
    for first, *others in _linked(sorted(files, key=lambda file: (file.kind == "rows", file.path.suffix == ".jsonl"))):
        if eraser := eraser_for(first.path):
            with atomic_file(first.path) as partial:
                eraser(first.path, partial, traces)
            for other in others:
                os.link(first.path, partial_name(other.path))
                partial_name(other.path).replace(other.path)
        else:  # statistics, which the next run works out again
            for file in (first, *others):
                file.path.unlink()

        for file in (first, *others):
            if file.publish:
                file.publish(file.path, file.address)


def _linked(files: list[StoredFile]) -> list[list[StoredFile]]:
    """The files in groups that are hard links to one content. Every run links the same rows again."""
    groups: dict[tuple[int, int], list[StoredFile]] = {}
    for file in files:
        status = file.path.stat()
        groups.setdefault((status.st_dev, status.st_ino), []).append(file)
    return list(groups.values())
