"""Reads and copies SQLite databases without changing them."""

import sqlite3
from contextlib import closing
from pathlib import Path


def read_only(database: Path) -> closing[sqlite3.Connection]:
    """A connection that cannot write, and that is closed at the end of a `with` block."""
    return closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=30))


def copy_database(database: Path, destination: Path) -> None:
    """Copies a database as it is at one moment, even while another process writes to it."""
    with read_only(database) as source, closing(sqlite3.connect(destination)) as copy:
        source.backup(copy)
