"""Spares each run some seconds of ZenML's work that it has no use for. This relies on ZenML's minor version."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from unittest.mock import patch

# Activating these imports each library, for materializers that our steps never use.
_UNUSED_INTEGRATIONS = ("pytorch.PytorchIntegration", "sklearn.SklearnIntegration", "scipy.ScipyIntegration")


@contextmanager
def zenml_shortcuts() -> Iterator[None]:
    with ExitStack() as patches:
        for integration in _UNUSED_INTEGRATIONS:
            patches.enter_context(patch(f"zenml.integrations.{integration}.activate"))
        # ZenML would start `pip freeze` twice a run.
        patches.enter_context(patch("zenml.environment.Environment.get_python_packages", staticmethod(_packages)))
        yield


@functools.cache
def _packages() -> list[str]:
    described = (package.metadata for package in metadata.distributions())
    return sorted({f"{one['Name']}=={one['Version']}" for one in described}, key=str.lower)
