"""Where people's votes are kept: in two files of a version's MLflow run, which every host of a team can read.

`votes.json` names each row by a hash. `labelled_rows.jsonl` has the texts of the labelled rows that are not among the
test predictions, and `forget` edits it as it does those.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from gistline_core import migrations
from gistline_core.errors import InputError
from gistline_core.models.folder import read_manifest
from gistline_core.registry.client import Registry
from gistline_core.registry.forgetting.ledger import all_forgotten
from gistline_core.registry.run_files import replace_file
from gistline_core.registry.version import Version

VOTES_FILE = "votes.json"
ROWS_FILE = "labelled_rows.jsonl"
TABLE = "table"
"""The reviewer of the votes that came from a table."""

Choice = Literal["right", "wrong", "better", "worse", "tie"]


class Vote(BaseModel):
    """One reviewer's choice for one row."""

    row: str
    """A hash of the row's source and summaries."""
    reviewer: str
    """The random id of a browser, or `TABLE`."""
    choice: Choice
    incomplete: bool | None = None
    """Whether the summary lacks something important. None if that was not asked."""
    first_choice: Choice | None = None
    """What the reviewer chose before seeing the judge's opinion, if they then changed their vote."""


class Claim(BaseModel):
    """The row that a reviewer is reading, which others are not given until a Unix time."""

    row: str
    until: int


class Poll(BaseModel):
    """The votes on one question, oldest first, and each reviewer's claim."""

    votes: list[Vote] = []
    claims: dict[str, Claim] = {}
    undone: list[Vote] = []
    """The first vote of each reviewer for each row, where it was withdrawn."""

    def latest(self) -> dict[str, Vote]:
        """The vote that counts for each row, by the row's hash. Of several votes for a row, that is the last."""
        return {vote.row: vote for vote in self.votes}


class Polls(BaseModel):
    """All votes on a model: on whether its summaries are right, and on how they compare with each rival's."""

    faithfulness: Poll = Poll()
    comparisons: dict[str, Poll] = {}


def editing_votes(registry: Registry, name: str) -> AbstractContextManager[Callable[[], None]]:
    """The lock for changing a name's votes and labelled rows, as `Registry.exclusive` gives it."""
    return registry.exclusive("review", name)


class VoteStore:
    """The stored votes on a version.

    Its twins, the versions with the same weights and decoding, share them. The oldest twin's MLflow run has the files.
    """

    def __init__(self, registry: Registry, version: Version) -> None:
        self.registry = registry
        self.version = version

    @cached_property
    def twins(self) -> list[Version]:
        """The versions of the name with this version's weights and decoding, oldest first. It is one of them."""
        return [other for other in self.registry.versions(self.version.name) if self.is_twin(other)]

    def is_twin(self, other: Version) -> bool:
        """Whether the other version writes what this one does. Without checksums, its weights are not known."""
        if other.version == self.version.version:
            return True
        if not other.checksums or other.weights != self.version.weights:
            return False
        try:
            return self._way_of_writing(other) == self._way_of_writing(self.version)
        except (InputError, FileNotFoundError):  # a damaged version must not hide the votes of the others
            return False

    def polls(self) -> Polls:
        """The votes as they are stored now."""
        keeper = self._keeper()
        place = f"{VOTES_FILE} of {keeper}"
        try:
            stored = json.loads(self.registry.read_file(keeper, VOTES_FILE) or "{}")
            return Polls(**migrations.VOTES.upgrade(stored, place))
        except (json.JSONDecodeError, UnicodeDecodeError, ValidationError) as error:
            raise InputError(
                f"{place} is damaged (in {self.registry.files(keeper)}).\nRestore it from a backup."
            ) from error

    def rows(self) -> list[dict[str, Any]]:
        """The records of the labelled rows that were added, in the form of stored predictions."""
        keeper = self._keeper()
        lines = (self.registry.read_file(keeper, ROWS_FILE) or b"").splitlines()
        return [migrations.VOTES.upgrade(json.loads(line), f"{ROWS_FILE} of {keeper}") for line in lines]

    @contextmanager
    def changing(self) -> Iterator[Polls]:
        """Yields the votes while no other thread, process or host can change them, and then stores any change."""
        with self.locked() as confirm:
            polls = self.polls()
            before = polls.model_dump(exclude_defaults=True)
            yield polls
            if (after := polls.model_dump(exclude_defaults=True)) != before:
                confirm()
                replace_file(
                    self.registry, self._keeper(), VOTES_FILE, json.dumps(migrations.VOTES.stamp(after)).encode()
                )

    def locked(self) -> AbstractContextManager[Callable[[], None]]:
        """The lock on the votes of the whole name."""
        return editing_votes(self.registry, self.version.name)

    def add_rows(self, records: list[dict[str, Any]]) -> None:
        """Adds these records to `rows`, unless they are there or have been forgotten. The caller holds the lock."""
        if not records:
            return
        forgotten = all_forgotten(self.registry)
        new = [record for record in records if not forgotten.covers(record["source"], record["prediction"])]
        lines = dict.fromkeys(json.dumps(migrations.VOTES.stamp(record)) + "\n" for record in self.rows() + new)
        replace_file(self.registry, self._keeper(), ROWS_FILE, "".join(lines).encode())

    def copy_to(self, heir: Version) -> None:
        """Copies the files to another version, if this one is their keeper. The caller holds the lock."""
        if self._keeper().version != self.version.version:  # any that it has are a stale copy
            return
        for name in (ROWS_FILE, VOTES_FILE):
            if (content := self.registry.read_file(self.version, name)) is not None:
                replace_file(self.registry, heir, name, content)

    def delete(self) -> None:
        """Deletes the files that lie with this version."""
        for name in (ROWS_FILE, VOTES_FILE):
            if self.registry.has_file(self.version, name):
                self.registry.repository(self.registry.files(self.version)).delete_artifacts(name)

    def _keeper(self) -> Version:
        """The oldest twin that is still registered. Pruning may go on during a review."""
        registered = {version.version for version in self.registry.versions(self.version.name)}
        for twin in self.twins:
            if twin.version in registered:
                return twin
        raise InputError(f"{self.version} has been deleted, and its votes with it.")

    def _way_of_writing(self, version: Version) -> tuple[object, ...]:
        """What a version's summaries depend on, apart from its weights."""
        manifest = version.manifest or read_manifest(self.registry.place(version))
        return manifest.prefix, manifest.source_limit, manifest.decoding
