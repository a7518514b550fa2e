"""The teacher's cache: JSON Lines in the store, to which each answer is added as soon as it arrives.

An answer's line holds its source, by which `forget` finds it. Everything else is stored under hashes.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gistline_core import migrations
from gistline_core.data.readers.llm_answers import EMPTY, usable_text
from gistline_core.errors import InputError
from gistline_core.files import hash_values
from gistline_core.home import home, host_lock, stored
from gistline_core.inference.chat.answer import Answer
from gistline_core.messages import log

FOLDER = "teacher"


class AnswerCache:
    """The answers of one teacher to one prompt, and the hashes of the texts for which it has failed."""

    def __init__(self, identity: str) -> None:
        self._path = stored(FOLDER, f"{identity}.jsonl")
        self._failed = StoredDict(f"failed-{identity}")
        self._by_source: dict[str, list[Answer]] = {}
        for line in _lines_of(self._path):
            self._by_source.setdefault(hash_values(line.pop("source")), []).append(Answer(**line))

    def __len__(self) -> int:
        return len(self._by_source)

    def to(self, source: str) -> list[Answer]:
        """The answers to a text, oldest first."""
        return self._by_source.get(hash_values(source), [])

    def add(self, source: str, answer: Answer) -> None:
        """Adds an answer. An empty one is not stored, so a later job asks again."""
        if not is_empty(answer, source):
            _append(self._path, {"source": source, **vars(answer)})
        self._by_source.setdefault(hash_values(source), []).append(answer)

    def has_failed(self, source: str) -> bool:
        """Whether a request about a text has ever failed."""
        return hash_values(source) in self._failed

    def add_failure(self, source: str) -> None:
        """Notes that a request about a text has failed. The text is still asked about, but last."""
        self._failed.remember({hash_values(source): True})


def is_empty(answer: Answer, source: str) -> bool:
    """Whether nothing remains of an answer once it is cleaned, though it was neither cut off nor refused."""
    return usable_text(answer, source)[1] == EMPTY


class StoredDict(dict[str, Any]):
    """A file of small facts by their hashes, oldest first, such as the judge's opinions."""

    def __init__(self, name: str) -> None:
        self._path = stored(FOLDER, f"{name}.jsonl")
        super().__init__((line["key"], line["value"]) for line in _lines_of(self._path))

    @classmethod
    def all_named(cls, pattern: str) -> list["StoredDict"]:
        """Those whose names match a glob."""
        return [cls(path.stem) for path in stored(FOLDER).glob(f"{pattern}.jsonl")]

    def remember(self, facts: dict[str, Any]) -> None:
        """Adds the facts, and stores those that are new."""
        if lines := [{"key": key, "value": value} for key, value in facts.items() if self.get(key) != value]:
            home(FOLDER)
            _append(self._path, *lines)
        self.update(facts)


@contextmanager
def job_lock(job: str) -> Iterator[None]:
    """Makes the cache ready to be written to, and waits for an equal job, so that nothing is paid for twice."""
    home(FOLDER)
    lock = host_lock(f"{FOLDER}-{job}")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        log.info("Another job is labelling the same texts. Waiting for its answers.")
        held = lock.acquire()
    with held:
        yield


def check_no_job() -> None:
    """Raises InputError if a job is labelling, since it could store a text that is about to be forgotten."""
    for path in stored("locks").glob(f"{FOLDER}-*.lock"):
        try:
            FileLock(path).acquire(blocking=False).lock.release()
        except Timeout:
            raise InputError("Nothing was deleted, because a teacher is labelling.\nTry again afterwards.") from None


def _lines_of(path: Path) -> Iterator[dict[str, Any]]:
    """The documents in a file of the cache, if it exists, apart from any that a kill has cut short."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError):
                yield migrations.TEACHER_CACHE.upgrade(json.loads(line), path)


def _append(path: Path, *documents: dict[str, Any]) -> None:
    """Adds lines to a file in one write, which other threads and processes cannot divide, and waits for the disk."""
    # A line break comes first, since the last line may have been cut short.
    lines = "".join(f"\n{json.dumps(migrations.TEACHER_CACHE.stamp(document))}" for document in documents)
    with path.open("ab") as file:
        file.write(lines.encode())
        file.flush()
        os.fsync(file.fileno())
