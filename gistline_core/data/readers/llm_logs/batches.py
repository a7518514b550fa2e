"""Joins a batch's requests with its results, on their `custom_id`."""

import pickle
import re
import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

import xxhash

from gistline_core.data.readers.llm_logs.calls import CUSTOM_ID, Call, calls_in
from gistline_core.data.readers.record import Record

AMBIGUOUS = "custom_id that fits several requests or answers"
NO_REQUEST = "response with no request"

_HALF_WORDS = re.compile(
    r"(?<![a-z])(?:(?:request|input|response|result|output|error|answer|prompt|task)s?|in|out)(?![a-z])|\.json.*"
)
_SCOPES = ("id = :id AND name = :name", "id = :id AND folder = :folder", "id = :id")
"""Where a result's request is looked for, nearest first."""
_SCHEMA = """
    CREATE TABLE requests (id, name, folder, digest, record);
    CREATE TABLE results (id, name, folder, record);
    CREATE TABLE pairs (request, distance, result, rivals, PRIMARY KEY (request, distance, result));
    CREATE TABLE ambiguous (id PRIMARY KEY);
    CREATE INDEX by_name ON requests (id, name, digest);
    CREATE INDEX by_folder ON requests (id, folder, digest);
"""


class Batches:
    """The requests and results of any number of batches, in a temporary database so that memory stays flat."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # SQLite keeps it in a private file without a name.
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        """Deletes the database."""
        self._database.close()

    def add_request(self, record: Record, call: Call) -> None:
        """Stores a request's record."""
        digest = xxhash.xxh3_128_digest(ascii(call.turns).encode())
        row = (*_keys(record), digest, pickle.dumps(record))
        self._database.execute("INSERT INTO requests VALUES (?, ?, ?, ?, ?)", row)

    def add_result(self, record: Record) -> None:
        """Stores a result's record."""
        self._database.execute("INSERT INTO results VALUES (?, ?, ?, ?)", (*_keys(record), pickle.dumps(record)))

    def pair(self) -> Iterator[Record]:
        """Gives each result to its request, and yields the results that have none.

        Where batches use the same ids, a result goes to the file that is named like its own, or else lies beside it.
        """
        execute = self._database.execute
        for result, custom_id, name, folder, record in execute("SELECT rowid, * FROM results"):
            keys = {"id": custom_id, "name": name, "folder": folder, "result": result}
            for distance, scope in enumerate(_SCOPES):
                query = f"SELECT count(*), count(DISTINCT digest) FROM requests WHERE {scope}"
                requests, texts = execute(query, keys).fetchone()
                if texts == 1:
                    query = f"SELECT rowid, {distance}, :result, {requests} FROM requests WHERE {scope}"
                    execute(f"INSERT INTO pairs {query}", keys)
                elif texts:
                    execute("INSERT OR IGNORE INTO ambiguous VALUES (:id)", keys)
                if texts:
                    break
            else:
                yield pickle.loads(record)

    def calls(self) -> Iterator[tuple[Record, Call]]:
        """Each request's record and its call, in their order. `pair` must have ended."""
        for request, custom_id, stored in self._database.execute("SELECT rowid, id, record FROM requests"):
            record = pickle.loads(stored)
            yield record, self._call(request, custom_id, record)

    def _call(self, request: int, custom_id: str, record: Record) -> Call:
        """The request with its nearest result. Of several, a usable one counts, so a retry replaces a failure."""
        query = "SELECT distance, rivals, record FROM pairs JOIN results ON results.rowid = result WHERE request = ?"
        results = [
            (distance, rivals, calls_in(record.cells | pickle.loads(result).cells)[0])
            for distance, rivals, result in self._database.execute(f"{query} ORDER BY distance, result", (request,))
        ]
        if results:
            nearest, rivals, _ = results[0]
            calls = [call for distance, _, call in results if distance == nearest]
            # With more answers than requests, one may belong to a batch whose requests are missing.
            if len({call.answer for call in calls if call.answer}) <= rivals:
                return next((call for call in calls if not call.problem), calls[0])

        (unanswered,) = calls_in(record.cells)
        is_ambiguous = results or self._database.execute("SELECT 1 FROM ambiguous WHERE id = ?", [custom_id]).fetchone()
        return unanswered._replace(problem=AMBIGUOUS) if is_ambiguous else unanswered


def _keys(record: Record) -> tuple[str, str, str]:
    """A record's id, its batch's name and its folder."""
    return ascii(str(record.cells[CUSTOM_ID])), *_batch_and_folder(record.file or "")


@lru_cache(maxsize=64)
def _batch_and_folder(path: str) -> tuple[str, str]:
    """The path without words such as `input` and `output`, and the path's folder."""
    return " ".join(re.findall(r"[^\W_]+", _HALF_WORDS.sub("", path.lower()))), str(PurePosixPath(path).parent)
