"""Encrypted messages between a training's first host and another, through the first host's `TCPStore`.

Whoever reaches a `TCPStore` can list, read and overwrite it. So each value is encrypted together with its key, and no
key serves twice: a value that is forged, moved or replayed does not decrypt, and is never unpickled.
"""

import hashlib
import pickle
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

SILENT_SECONDS = 30
"""How long a further host may be silent before it counts as lost."""
PATIENCE_SECONDS = SILENT_SECONDS + 15
"""The same for the first host, which may itself be waiting for a lost one."""
_NONCE_BYTES = 12


class Cipher:
    """Authenticated encryption, with a secret that is derived from the join token and one training's salt."""

    def __init__(self, token: str, salt: bytes) -> None:
        self._aes = AESGCM(hashlib.scrypt(token.encode(), salt=salt, n=1 << 14, r=8, p=1, dklen=32))

    def encrypt(self, key: str, message: Any) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, pickle.dumps(message), key.encode())

    def decrypt(self, key: str, value: bytes) -> Any:
        """The message in a value. Raises `PermissionError` unless it was encrypted for this key and training."""
        try:
            return pickle.loads(self._aes.decrypt(value[:_NONCE_BYTES], value[_NONCE_BYTES:], key.encode()))
        except (InvalidTag, ValueError):
            raise PermissionError("a message was not written with this training's token") from None


class Link:
    """One host's end of an exchange, given the prefixes of its keys. It raises `OSError` once the other is lost."""

    def __init__(self, store: Any, cipher: Cipher, outbox: str, inbox: str) -> None:
        self._store, self._cipher, self._outbox, self._inbox = store, cipher, outbox, inbox
        self._sent = self._received = 0

    def send(self, message: Any) -> None:
        self._sent += 1
        key = f"{self._outbox}/{self._sent}"
        in_time(self._store.set, key, self._cipher.encrypt(key, message))

    def receive(self) -> Any:
        """Waits for the next message, and takes it out of the store."""
        self._received += 1
        key = f"{self._inbox}/{self._received}"
        value = in_time(self._store.get, key)
        in_time(self._store.delete_key, key)
        return self._cipher.decrypt(key, value)

    def has_unread(self) -> bool:
        """Whether the last message that was sent is still in the store."""
        return bool(in_time(self._store.check, [f"{self._outbox}/{self._sent}"]))


def in_time(call: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a call to a store. Raises `ConnectionError` if it fails, or takes over `PATIENCE_SECONDS`.

    A store's own timeout needs an answer from its server, so it does not end a call when the network is cut.
    """
    results = []

    def run() -> None:
        with suppress(RuntimeError):
            results.append(call(*arguments))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(PATIENCE_SECONDS)
    if not results:
        raise ConnectionError("it no longer answers")
    return results[0]
