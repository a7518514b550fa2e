"""The connection between a training's first host and another: lines of JSON, and files."""

import json
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

SILENT_SECONDS = 30
"""After which the other side counts as lost."""


class Link:
    """A lost one raises `OSError`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(SILENT_SECONDS)
        self.connection, self._reader = connection, connection.makefile("rb")

    def send(self, message: Any) -> None:
        self.connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        try:
            return json.loads(self._reader.readline(1 << 24))
        except ValueError:
            raise ConnectionError("the connection was closed") from None

    def send_files(self, files: Mapping[str, Path]) -> None:
        self.send({name: path.stat().st_size for name, path in files.items()})
        for path in files.values():
            with path.open("rb") as file:
                self.connection.sendfile(file)

    def receive_files(self, folder: Path) -> None:
        for name, size in self.receive().items():
            if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
                raise ConnectionError(f"{name} lies outside the training's folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                while file.tell() < size:
                    if not file.write(self._reader.read(min(1 << 20, size - file.tell()))):
                        raise ConnectionError("the connection was closed")

    def close(self) -> None:
        self._reader.close()
        self.connection.close()


def gloo_variables(own: socket.socket) -> dict[str, str]:
    """gloo goes by the host's name, which on many systems leads to loopback."""
    address = own.getsockname()[0]
    names = [name for name, found in psutil.net_if_addrs().items() if address in [one.address for one in found]]
    return {"GLOO_SOCKET_IFNAME": names[0]} if names else {}
