"""A lock between hosts, held by creating a registered model of a special name.

It rests on the one thing that MLflow makes atomic: no two registered models have the same name.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gistline_core.errors import GistlineError

SUFFIX = ".gistline-lock"
LEASE_SECONDS = 60.0
"""A holder that does not renew for this long counts as dead. Each waiter times that itself, so clocks may differ."""
_RENEWALS_PER_LEASE = 6


@contextmanager
def leased(client: Any, name: str) -> Iterator[Callable[[], None]]:
    """Holds the lock of this name, and yields a function that raises GistlineError if the lease has been lost.

    Call that function just before a write that must not come late. A background thread renews the lease.
    """
    from mlflow.exceptions import MlflowException

    entry = name + SUFFIX
    holder = secrets.token_hex(8)
    released = threading.Event()
    _acquire(client, name, holder)

    def renew() -> None:
        """Changes a tag of the lock's entry, which shows waiters that the holder is alive."""
        client.set_registered_model_tag(entry, "renewed", secrets.token_hex(8))

    def keep_alive() -> None:
        """Renews the lease at intervals, until it is released."""
        while not released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(MlflowException):
                renew()

    def confirm() -> None:
        """Renews the lease, and raises GistlineError unless this holder still has it."""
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
    """Blocks until `holder` has the lock. Breaks a lease that has not been renewed for `LEASE_SECONDS`."""
    from mlflow.exceptions import MlflowException

    entry = name + SUFFIX
    last_tags: dict[str, str] = {}
    last_change = time.monotonic()
    while True:
        try:
            client.create_registered_model(entry, {"holder": holder})
            return
        except MlflowException as error:
            # MLflow looks up the entry that is in the way, which may have been released by then.
            if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST"):
                raise

        tags = _tags(client, entry)
        if tags.get("holder") == holder:  # the request was sent twice, and the first one succeeded
            return
        if tags != last_tags:
            last_tags = tags
            last_change = time.monotonic()
        elif time.monotonic() - last_change > LEASE_SECONDS:
            # Without a lock on breaking, a second waiter could break the first one's new lease.
            with leased(client, f"{name}.break"):
                if _tags(client, entry) == last_tags:
                    client.delete_registered_model(entry)
        time.sleep(0.1 + secrets.randbelow(200) / 1000)  # the jitter keeps waiters from asking in step


def _tags(client: Any, entry: str) -> dict[str, str]:
    """The tags of the registered model `entry`. Empty if there is no such model."""
    from mlflow.exceptions import MlflowException

    try:
        return dict(client.get_registered_model(entry).tags)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return {}
