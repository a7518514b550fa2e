"""A lock between hosts, on the one thing that MLflow makes atomic: no two registered models have one name."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gistline_core.errors import GistlineError

SUFFIX = ".gistline-lock"
LEASE_SECONDS = 60.0
"""A holder that gives no sign of life for this long has died. Each host times that itself, so clocks may differ."""


@contextmanager
def leased(client: Any, name: str) -> Iterator[Callable[[], None]]:
    """Yields a check that the lease is still held, for the moment before a write that must not be late."""
    from mlflow.exceptions import MlflowException

    entry, holder, released = name + SUFFIX, secrets.token_hex(8), threading.Event()
    _acquire(client, name, holder)

    def renew() -> None:
        client.set_registered_model_tag(entry, "renewed", secrets.token_hex(8))

    def keep_alive() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(MlflowException):
                renew()

    def confirm() -> None:
        with suppress(MlflowException):
            renew()
            if _tags(client, entry).get("holder") == holder:
                return
        raise GistlineError("This host was silent for so long that its lock on the registry ran out. Try again.")

    threading.Thread(target=keep_alive, daemon=True).start()
    try:
        yield confirm
    finally:
        released.set()
        if _tags(client, entry).get("holder") == holder:
            client.delete_registered_model(entry)


def _acquire(client: Any, name: str, holder: str) -> None:
    from mlflow.exceptions import MlflowException

    entry, seen, since = name + SUFFIX, dict[str, str](), time.monotonic()
    while True:
        try:
            client.create_registered_model(entry, {"holder": holder})
            return
        except MlflowException as error:
            # MLflow looks up the entry that is in the way, which may have been released by then.
            if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST"):
                raise
        if (tags := _tags(client, entry)).get("holder") == holder:  # a request that was sent twice
            return
        if tags != seen:
            seen, since = tags, time.monotonic()
        elif time.monotonic() - since > LEASE_SECONDS:
            with leased(client, f"{name}.break"):  # or a second waiter would break the first one's new lease
                if _tags(client, entry) == seen:
                    client.delete_registered_model(entry)
        time.sleep(0.1 + secrets.randbelow(200) / 1000)


def _tags(client: Any, entry: str) -> dict[str, str]:
    from mlflow.exceptions import MlflowException

    try:
        return dict(client.get_registered_model(entry).tags)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return {}
