"""Connects to ZenML, and sets up gistline's own stack on first use."""

import importlib.util
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML

from gistline_core.environment import environment_variable
from gistline_core.errors import InputError
from gistline_core.files import hash_values
from gistline_core.home import home, host_lock, zenml_folder
from gistline_core.messages import log
from gistline_core.registry.client import Registry
from gistline_core.registry.embedded_store import embedded_uri

if TYPE_CHECKING:
    from zenml.client import Client

PACKAGE_ROOT = Path(__file__).resolve().parents[2]
IS_INSTALLED = PACKAGE_ROOT.name in ("site-packages", "dist-packages")
CRON_FLAVOR = "gistline_cron"
_TOP_LEVEL_PACKAGES = ("pipelines", "steps", "materializers")
_STACK_VARIABLE = "ZENML_ACTIVE_STACK_ID"


@contextmanager
def connected(stack: str | None = None) -> Iterator["Client"]:
    """A client on the right stack. The choice holds for this block only: the user's active stack stays."""
    with host_lock("zenml"):  # two first runs on a new store would crash one of them
        with environment_variable(_STACK_VARIABLE, None):  # or ZenML saves it as the user's active stack
            client = _open_client()
            _ = client.zen_store
        chosen = _named_stack(client, stack) if stack else client.active_stack_model
        if chosen.name == "default":
            (home() / "default_stack_id").write_text(str(chosen.id))
            chosen = chosen if stack else _own_stack(client, chosen)
    with environment_variable(_STACK_VARIABLE, str(chosen.id)):
        yield client


def find_registry(stack: str | None = None) -> Registry:
    """The registry that a run would use. ZenML takes seconds to start, so it is asked only when needed."""
    if os.environ.get("MLFLOW_TRACKING_URI") or is_own_stack(stack):
        return Registry.for_tracker()
    with connected(stack) as client:
        return Registry.for_tracker(client.active_stack.experiment_tracker)


def is_own_stack(stack: str | None) -> bool:
    """Whether a run is sure to use gistline's local stack, found out without ZenML."""
    return stack is None and _default_stack_is_active()


def register_cron_flavor(client: "Client") -> None:
    from zenml.enums import StackComponentType

    if not client.list_flavors(name=CRON_FLAVOR).items:
        client.create_flavor("gistline.scheduling.orchestrator.CronOrchestratorFlavor", StackComponentType.ORCHESTRATOR)


def check_not_shadowed() -> None:
    for package in _TOP_LEVEL_PACKAGES:
        spec = importlib.util.find_spec(package)
        if spec and spec.origin and Path(spec.origin).resolve().parents[1] != PACKAGE_ROOT:
            raise InputError(
                f"{spec.origin} hides gistline's own `{package}` package.\n"
                "Start Python with -P, move the script to another folder, or use the `gistline` command."
            )


def _open_client() -> "Client":
    if not (zenml_folder() / "config.yaml").exists():
        log.info(f"Setting up a store in {zenml_folder()}")
    from zenml.client import Client
    from zenml.logger import ZenMLConsoleHandler
    from zenml.utils.source_utils import set_custom_source_root

    for handler in logging.getLogger().handlers[:]:
        if isinstance(handler, ZenMLConsoleHandler):  # it writes to standard output
            logging.getLogger().removeHandler(handler)
    # The root goes first on `sys.path` and into remote images: never the user's folder, nor all of site-packages.
    set_custom_source_root(str(home("source") if IS_INSTALLED else PACKAGE_ROOT))
    repository = Client.find_repository()
    if repository and not (repository / ".zen" / "config.yaml").exists():
        with environment_variable("ZENML_REPOSITORY_PATH", str(home())):  # or ZenML writes one there
            return Client()
    return Client()


def _named_stack(client: "Client", name: str) -> Any:
    try:
        return client.get_stack(name, allow_name_prefix_match=False)
    except KeyError:
        known = ", ".join(stack.name for stack in client.list_stacks().items)
        raise InputError(f"There is no ZenML stack {name}. There are: {known}.") from None


def _own_stack(client: "Client", default: Any) -> Any:
    """The default stack with cron and an embedded MLflow. On a shared server, each client's has its own name."""
    from zenml.enums import StackComponentType as Kind

    name = "gistline" if client.zen_store.is_local_store() else f"gistline-{hash_values(embedded_uri())[:8]}"
    if found := client.list_stacks(name=name).items:
        return found[0]
    components = {kind: parts[0].id for kind, parts in default.components.items()}
    register_cron_flavor(client)
    own = {Kind.EXPERIMENT_TRACKER: ("mlflow", {"tracking_uri": embedded_uri()}), Kind.ORCHESTRATOR: (CRON_FLAVOR, {})}
    for kind, (flavor, configuration) in own.items():
        existing = client.list_stack_components(name=name, type=kind).items
        components[kind] = (
            existing[0] if existing else client.create_stack_component(name, flavor, kind, configuration)
        ).id
    return client.create_stack(name, components)


def _default_stack_is_active() -> bool:
    """Reads the places that ZenML reads. In any doubt the answer is no."""
    if any(name in os.environ for name in (_STACK_VARIABLE, "ZENML_STORE_URL", "ZENML_REPOSITORY_PATH")):
        return False
    configs = [folder / ".zen" / "config.yaml" for folder in (Path.cwd(), *Path.cwd().parents)]
    for config in (*configs, zenml_folder() / "config.yaml"):
        if config.is_file() and (active := (YAML(typ="safe").load(config) or {}).get("active_stack_id")):
            known = home() / "default_stack_id"
            return known.is_file() and known.read_text() == active
    return True
