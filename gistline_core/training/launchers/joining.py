"""How a training's hosts meet: at the first host's `TCPStore`, with a join token that never crosses the network.

Nothing from an earlier training can be replayed, since the first host chooses a new salt, and a worker a new name.
"""

import os
import secrets
import socket
from datetime import timedelta
from typing import NamedTuple

from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.training.launchers.link import PATIENCE_SECONDS, SILENT_SECONDS, Cipher, Link, in_time

TOKEN_VARIABLE = "GISTLINE_JOIN_TOKEN"
EVERY_ADDRESS = "0.0.0.0"
_MIN_TOKEN_CHARACTERS = 16  # whoever reads the store can try tokens against its values at leisure


class Worker(NamedTuple):
    """A further host: its random name, its address, and the address at which it reached the first host."""

    name: str
    address: str
    reached: str


def given_token() -> str:
    """The join token in the environment. Raises `InputError` if there is none, or it is short enough to guess."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if len(token) < _MIN_TOKEN_CHARACTERS:
        raise InputError(
            f"A training on several hosts needs the same secret on each, of {_MIN_TOKEN_CHARACTERS} characters or "
            f"more, in {TOKEN_VARIABLE}.\nTo make one: export {TOKEN_VARIABLE}=$(openssl rand -hex 16)"
        )
    return token


def new_token() -> str:
    """A random join token, for hosts that gistline starts itself."""
    return secrets.token_hex(32)


class Admission:
    """The first host's store, served on a listening socket, which it takes over."""

    def __init__(self, listener: socket.socket, token: str) -> None:
        from torch.distributed import TCPStore

        host, self.port = listener.getsockname()
        self.host = "127.0.0.1" if host == EVERY_ADDRESS else host
        self.links: dict[Worker, Link] = {}
        # Without a socket, a store listens on every address, whichever it is given.
        timeout, descriptor = timedelta(seconds=SILENT_SECONDS), listener.detach()
        self._store = TCPStore(self.host, self.port, is_master=True, timeout=timeout, master_listen_fd=descriptor)
        self._client = TCPStore(self.host, self.port, timeout=timeout)  # for the links, which may outlive the server
        salt = secrets.token_bytes(16)
        self._cipher = Cipher(token, salt)
        self._store.set("proof", self._cipher.encrypt("proof", None))  # type: ignore[arg-type]
        self._store.set("salt", salt)  # type: ignore[arg-type]

    def admit(self) -> None:
        """Adds the next host that has asked to join to `links`, if there is one and it has the token."""
        if not self._store.queue_len("requests"):
            return
        try:
            worker = self._cipher.decrypt("requests", in_time(self._client.queue_pop, "requests", False))
        except OSError:
            log.warning(f"A host did not have this training's {TOKEN_VARIABLE}, and was turned away.")
            return
        if worker not in self.links:  # or the request is a replay
            self.links[worker] = Link(self._client, self._cipher, f"to/{worker.name}", f"from/{worker.name}")
            self.links[worker].send("welcome")

    def close(self) -> None:
        """Frees the port, which a store does only when nothing refers to it."""
        del self._store


def ask_to_join(host: str, port: int, token: str) -> tuple[Worker, Link]:
    """This host and its link, once admitted. Raises `InputError` for another token, and otherwise `OSError`."""
    from torch.distributed import TCPStore

    with socket.create_connection((host, port), SILENT_SECONDS) as probe:
        worker = Worker(secrets.token_hex(16), probe.getsockname()[0], probe.getpeername()[0])
    timeout = timedelta(seconds=2 * PATIENCE_SECONDS)  # `in_time` gives up first
    store = in_time(lambda: TCPStore(worker.reached, port, timeout=timeout))
    cipher, proof = Cipher(token, in_time(store.get, "salt")), in_time(store.get, "proof")
    in_time(store.queue_push, "requests", cipher.encrypt("requests", worker))
    try:
        cipher.decrypt("proof", proof)
    except PermissionError:
        message = f"The training at that address has another {TOKEN_VARIABLE}. Set the same one on every host."
        raise InputError(message) from None

    link = Link(store, cipher, f"from/{worker.name}", f"to/{worker.name}")
    link.receive()  # the welcome
    return worker, link
