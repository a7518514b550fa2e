"""The record of what was forgotten: an MLflow run for each time, with the hashes and the receipt.

It is kept in MLflow because every run can read that, on whichever host it runs.
"""

import json
from datetime import UTC, datetime
from functools import reduce
from operator import or_
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gistline_core import migrations
from gistline_core.data.forgotten import Forgotten
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version

EXPERIMENT = "gistline forgotten"  # with a space, which no model's name can have
_HASHES_FILE = "hashes.json"
_RECEIPT_FILE = "receipt.json"


def entries(registry: Registry) -> list[Forgotten]:
    """What each earlier `forget` has forgotten. An entry whose MLflow run was deleted no longer counts."""
    found = []
    for run in registry.runs(EXPERIMENT):
        if run.info.lifecycle_stage == "active" and run.info.status == "FINISHED":
            address = registry.run_files(run.info.run_id)
            with TemporaryDirectory() as folder:
                stored = Path(registry.repository(address).download_artifacts(_HASHES_FILE, folder)).read_bytes()
            found.append(Forgotten(**migrations.FORGOTTEN.upgrade(json.loads(stored), address)))
    return found


def all_forgotten(registry: Registry) -> Forgotten:
    """Everything that has been forgotten in this registry."""
    return reduce(or_, entries(registry), Forgotten())


def add_entry(registry: Registry, forgotten: Forgotten) -> str:
    """Records the hashes, which every later run then obeys, and returns the id of the entry's MLflow run."""
    from gistline_core.registry.tracking import tracked_run

    with tracked_run(registry, EXPERIMENT, f"forget-{datetime.now(UTC):%Y-%m-%d-%H%M%S}", {}) as run_id:
        registry.client.log_dict(run_id, migrations.FORGOTTEN.stamp(forgotten.model_dump(mode="json")), _HASHES_FILE)
    return run_id


def add_receipt(registry: Registry, run_id: str, receipt: dict[str, Any], forgotten: Forgotten) -> None:
    """Keeps a receipt with its entry, apart from any line that would bring the text back, as a file's name may."""
    not_reached = [line for line in receipt["not_reached"] if not forgotten.found_in(line)]
    registry.client.log_dict(run_id, receipt | {"not_reached": not_reached}, _RECEIPT_FILE)


def has_learnt(trained_keys: NDArray[np.uint64], forgotten: Forgotten) -> bool:
    """Whether a model with these keys of training rows, which include its ancestors', learnt a forgotten row."""
    return bool(forgotten.row_keys) and not forgotten.row_keys.isdisjoint(trained_keys.tolist())


def learners(registry: Registry, versions: list[Version], forgotten: Forgotten) -> list[Version]:
    """Those of the versions that were trained on a forgotten row, or from a model that was."""
    return [version for version in versions if has_learnt(registry.trained_keys(version), forgotten)]
