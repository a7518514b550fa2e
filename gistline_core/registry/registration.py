"""Adds a version to the registry, once."""

import json
from collections.abc import Callable
from pathlib import Path

from gistline_core.inference.manifest import FORMAT_VERSION
from gistline_core.registry.store import Registry
from gistline_core.registry.tracking import tracked_run
from gistline_core.registry.version import TAG, Lineage, Version


def register(
    registry: Registry,
    name: str,
    folder: Path,
    lineage: Lineage,
    metrics: dict[str, float],
    describe_run: Callable[[str], None],
    run_name: str,
) -> Version:
    """Returns the version that holds this model, which may be there already.

    `describe_run` logs to the new MLflow run. The version appears last, so a failure leaves none.
    """
    with registry.lock(f"register {name}"):
        for version in registry.versions(name):
            if version.fingerprint == lineage.fingerprint:
                return version

        from gistline_core.registry.logged_model import log_model

        tags = {TAG + key: value for key, value in lineage.model_dump().items()}
        with tracked_run(registry, name, run_name, tags) as run_id:
            describe_run(run_id)
            model_id = log_model(registry, run_id, name, folder)
            if not registry.entry(name):
                registry.client.create_registered_model(name)
            tags |= {f"{TAG}format_version": str(FORMAT_VERSION), f"{TAG}metrics": json.dumps(metrics)}
            created = registry.client.create_model_version(name, f"models:/{model_id}", run_id, tags, model_id=model_id)
        return registry.get(f"{name}@{created.version}")
