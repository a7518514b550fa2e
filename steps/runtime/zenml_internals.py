"""The one private part of ZenML that gistline relies on."""

from collections.abc import Callable

from zenml import get_step_context


def at_step_end(action: Callable[[], None]) -> None:
    """After the outputs are stored. ZenML's success hook runs before that, which is too early to delete anything."""
    get_step_context()._cleanup_registry.register_callback(action)
