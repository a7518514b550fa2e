"""Connects to ZenML, and sets up gistline's own stack on first use."""

import importlib.util
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML

from gistline_core.environment import environment_variable
from gistline_core.errors import InputError
from gistline_core.files import hash_values
from gistline_core.home import CONFIG_VARIABLE, home, host_lock, only_reading, stored, zenml_folder
from gistline_core.messages import log
from gistline_core.registry.client import Registry
from gistline_core.registry.embedded_store import embedded_uri
from gistline_core.relocation import copy_settings, kept_in_place

if TYPE_CHECKING:
    from zenml.client import Client

PACKAGE_ROOT = Path(__file__).resolve().parents[2]
IS_INSTALLED = PACKAGE_ROOT.name in ("site-packages", "dist-packages")
CRON_FLAVOR = "gistline_cron"
_TOP_LEVEL_PACKAGES = ("pipelines", "steps", "materializers")
_STACK_VARIABLE = "ZENML_ACTIVE_STACK_ID"
_LOCAL_STORES_VARIABLE = "ZENML_LOCAL_STORES_PATH"


@contextmanager
def connected(stack: str | None = None) -> Iterator["Client"]:
    """Yields a ZenML client on the named stack, or without a name on the active one.

    If the active stack is ZenML's default, gistline's own stack is used instead. The choice holds only for the block:
    the user's active stack is not changed.
    """
    with kept_in_place(home().parent):
        with host_lock("zenml"):  # two first runs on a new store would crash one of them
            if not (zenml_folder() / "config.yaml").exists():
                log.info(f"Setting up a store in {zenml_folder()}")
            client = _open_client()
            _set_source_root()
            chosen = _named_stack(client, stack) if stack else client.active_stack_model
            if chosen.name == "default":
                (home() / "default_stack_id").write_text(str(chosen.id))  # for `_default_stack_is_active`
                if not stack:
                    chosen = _own_stack(client, chosen)

        with environment_variable(_STACK_VARIABLE, str(chosen.id)):
            yield client


@contextmanager
def reading(stack: str | None = None) -> Iterator["Client"]:
    """Yields a ZenML client on the named stack or the active one, which leaves the user's store as it is.

    ZenML writes whenever it opens a store, so it is given a temporary copy of the settings and the database. The
    client, and what it has returned, must not be used after the block.
    """
    with only_reading(), _zenml_on_a_copy():
        client = _open_client()
        chosen = _named_stack(client, stack) if stack else client.active_stack_model
        with environment_variable(_STACK_VARIABLE, str(chosen.id)):
            yield client


def find_registry(stack: str | None = None) -> Registry:
    """The model registry that a run on this stack would use.

    ZenML takes seconds to start, so it is asked only when needed.
    """
    if os.environ.get("MLFLOW_TRACKING_URI") or is_own_stack(stack):
        return Registry.for_tracker()
    with reading(stack) as client:
        return Registry.for_tracker(client.active_stack.experiment_tracker)


def is_own_stack(stack: str | None) -> bool:
    """Whether a run is sure to use gistline's local stack. ZenML is not started to find out."""
    return stack is None and _default_stack_is_active()


def register_cron_flavor(client: "Client") -> None:
    """Registers gistline's cron orchestrator as a ZenML flavor, unless it is registered already."""
    from zenml.enums import StackComponentType

    if not client.list_flavors(name=CRON_FLAVOR).items:
        client.create_flavor("gistline.scheduling.orchestrator.CronOrchestratorFlavor", StackComponentType.ORCHESTRATOR)


def check_not_shadowed() -> None:
    """Raises InputError if another `pipelines`, `steps` or `materializers` on the import path hides gistline's own."""
    for package in _TOP_LEVEL_PACKAGES:
        spec = importlib.util.find_spec(package)
        if spec and spec.origin and Path(spec.origin).resolve().parents[1] != PACKAGE_ROOT:
            raise InputError(
                f"{spec.origin} hides gistline's own `{package}` package.\n"
                "Start Python with -P, move the script to another folder, or use the `gistline` command."
            )


@contextmanager
def _zenml_on_a_copy() -> Iterator[None]:
    """Points ZenML at a temporary copy of its store for the block, unless this process has the store open already."""
    root = zenml_folder()
    with TemporaryDirectory(prefix="gistline-") as copy, ExitStack() as undo:
        with environment_variable(CONFIG_VARIABLE, copy):  # importing ZenML may write its settings
            from steps.runtime.zenml_internals import close_store, store_is_open

        if not store_is_open():
            copy_settings(root, Path(copy))
            undo.enter_context(environment_variable(CONFIG_VARIABLE, copy))
            if (root / "local_stores").is_dir() and _LOCAL_STORES_VARIABLE not in os.environ:
                undo.enter_context(environment_variable(_LOCAL_STORES_VARIABLE, str(root / "local_stores")))
            close_store()
            undo.callback(close_store)
        yield


def _open_client() -> "Client":
    """A ZenML client with its store open, and with ZenML's console logging removed."""
    from zenml.client import Client
    from zenml.logger import ZenMLConsoleHandler

    for handler in logging.getLogger().handlers[:]:
        if isinstance(handler, ZenMLConsoleHandler):  # it writes to standard output
            logging.getLogger().removeHandler(handler)

    with ExitStack() as undo:
        undo.enter_context(environment_variable(_STACK_VARIABLE, None))  # or ZenML saves it as the user's active stack
        repository = Client.find_repository()
        if repository and not (repository / ".zen" / "config.yaml").exists():  # or ZenML writes one there
            undo.enter_context(environment_variable("ZENML_REPOSITORY_PATH", str(Path(__file__).parent)))
        client = Client()
        _ = client.zen_store  # opens the store, which ZenML does lazily
    return client


def _set_source_root() -> None:
    """Sets the folder that ZenML puts first on `sys.path` and into remote images.

    It is never the user's folder, nor all of site-packages.
    """
    from zenml.utils.source_utils import set_custom_source_root

    set_custom_source_root(str(home("source") if IS_INSTALLED else PACKAGE_ROOT))


def _named_stack(client: "Client", name: str) -> Any:
    """The ZenML stack of exactly this name. Raises InputError if there is none."""
    try:
        return client.get_stack(name, allow_name_prefix_match=False)
    except KeyError:
        known = ", ".join(stack.name for stack in client.list_stacks().items)
        raise InputError(f"There is no ZenML stack {name}. There are: {known}.") from None


def _own_stack(client: "Client", default: Any) -> Any:
    """gistline's own stack, created on first use: the default stack with cron and an embedded MLflow.

    On a shared ZenML server, each client's stack has a name of its own.
    """
    from zenml.enums import StackComponentType as Kind

    name = "gistline" if client.zen_store.is_local_store() else f"gistline-{hash_values(embedded_uri())[:8]}"
    if found := client.list_stacks(name=name).items:
        return found[0]

    components = {kind: parts[0].id for kind, parts in default.components.items()}
    register_cron_flavor(client)
    own_components = {
        Kind.EXPERIMENT_TRACKER: ("mlflow", {"tracking_uri": embedded_uri()}),
        Kind.ORCHESTRATOR: (CRON_FLAVOR, {}),
    }
    for kind, (flavor, configuration) in own_components.items():
        existing = client.list_stack_components(name=name, type=kind).items
        component = existing[0] if existing else client.create_stack_component(name, flavor, kind, configuration)
        components[kind] = component.id
    return client.create_stack(name, components)


def _default_stack_is_active() -> bool:
    """Whether ZenML's default stack is the active one, or False in any doubt.

    This reads the variables and files that ZenML reads, without importing ZenML.
    """
    if any(name in os.environ for name in (_STACK_VARIABLE, "ZENML_STORE_URL", "ZENML_REPOSITORY_PATH")):
        return False

    configs = [folder / ".zen" / "config.yaml" for folder in (Path.cwd(), *Path.cwd().parents)]
    for config in (*configs, zenml_folder() / "config.yaml"):
        if not config.is_file():
            continue
        contents = YAML(typ="safe").load(config) or {}
        if active_id := contents.get("active_stack_id"):
            default_id_file = stored("default_stack_id")
            return default_id_file.is_file() and default_id_file.read_text() == active_id
    return True
