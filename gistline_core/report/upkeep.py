"""Refreshes stored reports after a vote or a change of champion, which stands even if that fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from gistline_core.messages import log
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version
from gistline_core.report.refresh import refresh


def refresh_or_warn(registry: Registry, version: Version) -> None:
    """Calls `refresh`, and logs a warning if it fails."""
    try:
        refresh(registry, version)
    except Exception as error:  # its message may hold an address
        log.warning(f"The report of {version} was not updated ({type(error).__name__}). Its next review tries again.")


@contextmanager
def refreshing_ended_waits(registry: Registry, name: str) -> Iterator[None]:
    """A block that may end versions' waits for a review. Their reports are refreshed after it."""
    waited = [version.version for version in registry.versions(name) if version.waiting]
    yield
    for version in registry.versions(name) if waited else []:
        if version.version in waited and not version.waiting:
            refresh_or_warn(registry, version)
