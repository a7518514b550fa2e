from gistline.launch.stack import connected, find_registry
from gistline_core.messages import quiet_libraries
from gistline_core.registry.promotion import promote_by_hand, roll_back
from gistline_core.registry.version import Version


def promote(model: str, *, reason: str | None = None, stack: str | None = None) -> str:
    """Makes `NAME@N` the champion, whatever the gate said, and returns that name."""
    quiet_libraries()
    return _shown_in_zenml(promote_by_hand(find_registry(stack), model, reason), stack)


def rollback(name: str, *, reason: str | None = None, stack: str | None = None) -> str:
    """Goes back to the previous champion, and returns it as `NAME@N`."""
    quiet_libraries()
    return _shown_in_zenml(roll_back(find_registry(stack), name, reason)[1], stack)


def _shown_in_zenml(champion: Version, stack: str | None) -> str:
    with connected(stack):
        from steps.runtime.model_versions import mirror_champion

        mirror_champion(champion)
    return str(champion)
