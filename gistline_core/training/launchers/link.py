"""The connection between a training's first host and another host. It carries lines of JSON, and files."""

import json
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

SILENT_SECONDS = 30
"""How long the other host may be silent before it counts as lost."""
_MAX_MESSAGE_BYTES = 1 << 24
_CHUNK_BYTES = 1 << 20


class Link:
    """A connection to another host. Sending and receiving raise `OSError` once the connection is lost."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(SILENT_SECONDS)
        self.connection = connection
        self._reader = connection.makefile("rb")

    def send(self, message: Any) -> None:
        """Sends a value as one line of JSON."""
        self.connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        """Waits for the next line of JSON, and returns its value."""
        try:
            return json.loads(self._reader.readline(_MAX_MESSAGE_BYTES))
        except ValueError:
            raise ConnectionError("the connection was closed") from None

    def receive_bytes(self, count: int) -> bytes:
        """Waits for exactly `count` bytes, and returns them."""
        received = self._reader.read(count)
        if len(received) < count:
            raise ConnectionError("the connection was closed")
        return received

    def send_files(self, files: Mapping[str, Path]) -> None:
        """Sends the files' names and sizes, and then their contents. The keys are relative paths for the receiver."""
        self.send({name: path.stat().st_size for name, path in files.items()})
        for path in files.values():
            with path.open("rb") as file:
                self.connection.sendfile(file)

    def receive_files(self, folder: Path) -> None:
        """Writes the files that the other host sends with `send_files` into `folder`. A path outside it is refused."""
        for name, size in self.receive().items():
            path = (folder / name).resolve()
            if not path.is_relative_to(folder.resolve()):
                raise ConnectionError(f"{name} lies outside the training's folder")

            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                while file.tell() < size:
                    chunk = self._reader.read(min(_CHUNK_BYTES, size - file.tell()))
                    if not chunk:
                        raise ConnectionError("the connection was closed")
                    file.write(chunk)

    def close(self) -> None:
        self._reader.close()
        self.connection.close()


def gloo_variables(local_socket: socket.socket) -> dict[str, str]:
    """The environment variable that makes gloo use this socket's network interface. Empty if none has its address.

    By default gloo goes by the host's name, which on many systems resolves to loopback.
    """
    address = local_socket.getsockname()[0]
    for interface, entries in psutil.net_if_addrs().items():
        if any(entry.address == address for entry in entries):
            return {"GLOO_SOCKET_IFNAME": interface}
    return {}
