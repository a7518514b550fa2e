"""The two questions that a review can ask: whether a summary is right, and which of two is better."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from gistline_core.errors import InputError
from gistline_core.files import hash_values
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import (
    LabelSummary,
    SummarizedRow,
    known_rows,
    labels_from_votes,
    plain_form,
    preference_in,
    sampled_rows,
)
from gistline_core.registry.version import Version
from gistline_core.registry.votes import Choice, Poll, Polls, Vote, VoteStore
from gistline_core.scoring.calibration import percent
from gistline_core.scoring.evaluation import PREDICTIONS_FILE
from gistline_core.scoring.votes import MARGIN_AT_A_LIMIT, Share, votes_to_settle


@dataclass(frozen=True)
class Item:
    """One row as it is put to a reviewer."""

    id: str
    source: str
    summaries: Sequence[str]
    choices: dict[str, Choice]
    """What each of the page's answers means. In a comparison this tells the sides, so it stays on the server."""
    judge_score: float | None = None


class Question(ABC):
    """What reviewers are asked about a version, the rows to ask it of, and how the votes answer it."""

    is_comparison: bool
    subject: str
    """The names of the models, for whoever starts the review. Reviewers are not told them."""
    store: VoteStore
    items: list[Item]
    """The rows in the order of the sample."""

    @abstractmethod
    def poll(self, polls: Polls) -> Poll:
        """This question's poll among a version's."""

    @abstractmethod
    def counted(self, poll: Poll) -> list[Vote]:
        """The votes that count, one for each row, oldest first."""

    @abstractmethod
    def keep_rows(self, poll: Poll) -> None:
        """Stores what the poll's votes need to go on counting. The caller holds the store's lock."""

    @abstractmethod
    def votes_to_settle(self, votes: Sequence[Vote]) -> int:
        """The number of votes in all that would settle the question. It is that of these votes, if they do."""

    @abstractmethod
    def result(self, votes: Sequence[Vote]) -> str:
        """What the votes say, in words."""


class IsItRight(Question):
    """Whether a version's summaries are right. `max_error` is a share that the error rate is held against.

    Where the version has a guard, that is the rate among the summaries that it lets through.
    """

    is_comparison = False

    def __init__(self, registry: Registry, version: Version, max_error: float | None = None) -> None:
        self.store = VoteStore(registry, version)
        self.subject = str(version)
        self.max_error = max_error
        self._predictions = registry.read_file(version, PREDICTIONS_FILE)
        rows = rows_to_review(registry, version)
        self.items = [
            Item(row.id, row.source, [row.summary], {"right": "right", "wrong": "wrong"}, row.judge_score)
            for row in rows
        ]
        self._rows = {row.id: row for row in known_rows(self.store).values()}
        # Only a version's own test rows say what its guard did with them.
        self._is_guarded = version.guard is not None
        self._given = {row.id for row in rows if not row.record.get("withheld")} if version.guard else set(self._rows)
        """The ids of the rows whose summaries reach a reader."""

    def poll(self, polls: Polls) -> Poll:
        return polls.faithfulness

    def counted(self, poll: Poll) -> list[Vote]:
        return [vote for vote in poll.latest().values() if vote.row in self._rows]

    def keep_rows(self, poll: Poll) -> None:
        """Stores the labelled rows that are gone, if a run has replaced the test predictions during the review."""
        if self.store.registry.read_file(self.store.version, PREDICTIONS_FILE) != self._predictions:
            known = {row.id for row in known_rows(self.store).values()}
            gone = [vote.row for vote in self.counted(poll) if vote.row not in known]
            self.store.add_rows([self._rows[row].bare_record() for row in gone])

    def votes_to_settle(self, votes: Sequence[Vote]) -> int:
        if self.max_error is None:
            return votes_to_settle(_count_wrong(votes), len(votes))
        given = [vote for vote in votes if vote.row in self._given]
        needed = votes_to_settle(_count_wrong(given), len(given), self.max_error, MARGIN_AT_A_LIMIT)
        return _votes_in_all(len(votes), len(given), needed)

    def result(self, votes: Sequence[Vote]) -> str:
        summary = LabelSummary.of(labels_from_votes(self._rows.values(), {vote.row: vote for vote in votes}))
        if not summary:
            return "There are no votes yet."
        given = [vote for vote in votes if vote.row in self._given]
        if self.max_error is None or not (wrong := Share.of(_count_wrong(given), len(given))):
            return summary.sentences()

        if wrong.high < self.max_error:
            side = "under"
        elif wrong.low > self.max_error:
            side = "over"
        else:
            side = "not clearly over or under"
        finding = f"is {side} the limit of {percent(self.max_error)}"
        if self._is_guarded:
            finding = f"among those that the guard lets through {finding}: {wrong.phrase()}"
        return f"The share of wrong summaries {finding}. {summary.sentences()}"


class WhichIsBetter(Question):
    """Whether a version's summaries are better than a rival's, which `theirs` has by the key of each source."""

    is_comparison = True

    def __init__(self, registry: Registry, version: Version, rival: str, theirs: dict[int, str]) -> None:
        self.store = VoteStore(registry, version)
        self.subject = f"{version} against {rival}"
        self.rival = rival
        pairs = [(row, theirs[row.key]) for row in rows_to_review(registry, version) if row.key in theirs]
        self.items = [_blind(row, other) for row, other in pairs if plain_form(other) != plain_form(row.summary)]
        self.identical = len(pairs) - len(self.items)
        """How many rows are not asked about, because the two summaries are the same."""
        if not self.items:
            raise InputError(f"{version} and {rival} wrote the same summary for all {len(pairs):,} rows.")

    def poll(self, polls: Polls) -> Poll:
        return polls.comparisons.setdefault(self.rival, Poll())

    def counted(self, poll: Poll) -> list[Vote]:
        return list(poll.latest().values())

    def keep_rows(self, poll: Poll) -> None:
        """Stores nothing, since a comparison's votes count without their rows."""

    def votes_to_settle(self, votes: Sequence[Vote]) -> int:
        tally = preference_in(votes, self.rival)
        decided = tally.better + tally.worse
        return _votes_in_all(len(votes), decided, votes_to_settle(tally.better, decided, limit=0.5))

    def result(self, votes: Sequence[Vote]) -> str:
        if not votes:
            return "There are no votes yet."
        result = preference_in(votes, self.rival).sentences(str(self.store.version))
        if self.identical:
            result += f" For {self.identical:,} more of the rows, both wrote the same summary."
        return result


def rows_to_review(registry: Registry, version: Version) -> list[SummarizedRow]:
    """The version's test rows in the order of the sample. Raises InputError if it has none."""
    if not (rows := sampled_rows(registry, version)):
        raise InputError(
            f"{version} has no stored test rows to review.\n"
            "If its run did not finish, repeat the run. "
            "You can also label the summaries that `predict` writes, and give that file with --labels."
        )
    return rows


def _votes_in_all(votes: int, useful: int, useful_needed: int) -> int:
    """The number of votes at which enough will be useful, if the share of the useful ones stays as it is.

    A tie is of no use, and neither is a vote on a summary that the guard withholds.
    """
    return votes + math.ceil((useful_needed - useful) * (votes + 1) / (useful + 1))


def _count_wrong(votes: Sequence[Vote]) -> int:
    return sum(vote.choice == "wrong" for vote in votes)


def _blind(row: SummarizedRow, theirs: str) -> Item:
    """A pair of summaries in the order of their hashes.

    That order is random, and the same on every server. Neither it nor the id depends on which model wrote which.
    """
    sides: list[tuple[str, str, Choice]] = [
        (hash_values(row.key, plain_form(row.summary), "side"), row.summary.strip(), "better"),
        (hash_values(row.key, plain_form(theirs), "side"), theirs.strip(), "worse"),
    ]
    hashes, summaries, (first, second) = zip(*sorted(sides), strict=True)
    return Item(hash_values(*hashes), row.source, summaries, {"first": first, "second": second, "tie": "tie"})
