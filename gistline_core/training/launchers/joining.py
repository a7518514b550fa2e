"""The join token, by which a training's hosts recognise each other before anything else is sent.

Each side proves that it knows the token with an HMAC of both sides' random challenges, so the token itself never
crosses the network. The first host proves it too, since a worker runs the job that it is sent.
"""

import hmac
import os
import secrets
import socket
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from gistline_core.errors import InputError
from gistline_core.messages import log
from gistline_core.training.launchers.link import Link

TOKEN_VARIABLE = "GISTLINE_JOIN_TOKEN"
_MIN_TOKEN_CHARACTERS = 16  # whoever sees a proof can try tokens against it at leisure
_BYTES = 32  # of a challenge, and of a proof
_REFUSAL = bytes(_BYTES)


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
    return secrets.token_hex(_BYTES)


def introduce(link: Link, token: str) -> None:
    """A worker's side of the handshake. Raises `InputError` unless the first host has the same token."""
    own_challenge = secrets.token_bytes(_BYTES)
    challenges = link.receive_bytes(_BYTES) + own_challenge
    link.connection.sendall(own_challenge + _proof(token, b"worker", challenges))
    if not hmac.compare_digest(link.receive_bytes(_BYTES), _proof(token, b"first host", challenges)):
        raise InputError(f"The training at that address has another {TOKEN_VARIABLE}. Set the same one on every host.")


class Admission:
    """The first host's side of the handshakes. Each has a thread, so that a silent connection holds up no worker."""

    def __init__(self, listener: socket.socket, token: str) -> None:
        listener.setblocking(False)
        self.listener = listener
        self.token = token
        self._admitted: SimpleQueue[tuple[Link, str]] = SimpleQueue()

    def next_worker(self, timeout: float) -> tuple[Link, str] | None:
        """The link and the address of a host that has proved the token, or None if none does within `timeout`."""
        with suppress(BlockingIOError, ConnectionAbortedError):  # no further connection is waiting
            while True:
                connection, (peer, _) = self.listener.accept()
                threading.Thread(target=self._check, args=(Link(connection), peer), daemon=True).start()
        try:
            return self._admitted.get(timeout=timeout)
        except Empty:
            return None

    def _check(self, link: Link, peer: str) -> None:
        """Admits the other side if it proves the token, and otherwise closes the connection."""
        with suppress(OSError):
            own_challenge = secrets.token_bytes(_BYTES)
            link.connection.sendall(own_challenge)
            challenges = own_challenge + link.receive_bytes(_BYTES)
            if hmac.compare_digest(link.receive_bytes(_BYTES), _proof(self.token, b"worker", challenges)):
                link.connection.sendall(_proof(self.token, b"first host", challenges))
                self._admitted.put((link, peer))
                return
            link.connection.sendall(_REFUSAL)
        log.warning(f"{peer} did not have this training's {TOKEN_VARIABLE}, and was turned away.")
        link.close()


def _proof(token: str, role: bytes, challenges: bytes) -> bytes:
    """The proof that one side knows the token. It holds the role, so that neither side's serves as the other's."""
    return hmac.digest(token.encode(), role + challenges, "sha256")
