"""A review under way: hands out rows, takes votes and undoes them, and says how far the question is settled.

All of its state is in the version's vote store, so any number of servers can share a review, and restart.
"""

import math
import time
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from gistline_core.errors import InputError
from gistline_core.registry.votes import Claim, Poll, Vote
from gistline_core.serving.review.questions import Item, Question
from gistline_core.serving.review.views import checks_of, view_of

CLAIM_SECONDS = 15 * 60
_VOTES_PER_LOOK = 10
"""How often the tally is looked at. A forecast that moved with each vote would tell which side the vote was for."""


class Progress(BaseModel):
    """How far a review is."""

    votes: int
    more: int
    """How many more votes would settle the question. It is a forecast, unless the number is fixed."""
    is_fixed: bool
    rows_left: int
    result: str | None
    """What the votes say. It is kept back until the question is settled or no row is left, so as to sway nobody."""
    outcome: str | None = None
    """What the gate has made of a version that waited for these votes. None until then."""


class Review:
    """A question that is being put to reviewers, each of whom is known by an id.

    With `needed`, only that many rows are asked about, the first of the sample, and only their votes count.
    `after_vote` is called once each vote is stored or undone, outside the store's lock.
    `outcome` gives `Progress.outcome`.
    """

    def __init__(
        self,
        question: Question,
        needed: int | None = None,
        after_vote: Callable[[Progress], None] | None = None,
        outcome: Callable[[], str | None] | None = None,
    ) -> None:
        self.question = question
        self.is_fixed = needed is not None
        self.after_vote = after_vote
        self.outcome = outcome
        self.items = {item.id: item for item in question.items[:needed]}

    def resume(self, reviewer: str) -> dict[str, Any]:
        """The page's state for a reviewer who arrives or comes back."""
        with self.question.store.changing() as polls:
            poll = self.question.poll(polls)
            self._claim_a_row(poll, reviewer)
        return self._state(poll, reviewer)

    def vote(self, reviewer: str, row: str, answer: str, incomplete: bool) -> dict[str, Any]:
        """Stores a vote, in place of this reviewer's earlier one for the row, and returns the page's next state."""
        choices = self._item(row).choices
        if answer not in choices:
            raise InputError(f"The answer must be one of {', '.join(choices)}.")
        vote = Vote(row=row, reviewer=reviewer, choice=choices[answer])
        if not self.question.is_comparison:
            vote.incomplete = incomplete

        with self.question.store.changing() as polls:
            poll = self.question.poll(polls)
            _withdraw(poll, reviewer, row)
            if (first := _vote_among(poll.undone, reviewer, row)) and first.choice != vote.choice:
                vote.first_choice = first.choice
            poll.votes.append(vote)
            self.question.keep_rows(poll)
            self._claim_a_row(poll, reviewer)
        if self.after_vote:
            self.after_vote(self._progress(poll))
        return self._state(poll, reviewer)

    def undo(self, reviewer: str, row: str) -> dict[str, Any]:
        """Withdraws a reviewer's own vote, and returns the page's state with that row again."""
        self._item(row)
        with self.question.store.changing() as polls:
            poll = self.question.poll(polls)
            _withdraw(poll, reviewer, row)
            poll.claims[reviewer] = _claim_on(row)
        if self.after_vote:
            self.after_vote(self._progress(poll))
        return self._state(poll, reviewer)

    def result(self) -> str:
        """What all the votes say so far, in words."""
        return self.question.result(self._counted(self.question.poll(self.question.store.polls())))

    def _item(self, row: str) -> Item:
        if row not in self.items:
            raise InputError("That row is not part of this review. Load the page again.")
        return self.items[row]

    def _claim_a_row(self, poll: Poll, reviewer: str) -> None:
        """Gives the reviewer a row without a vote: the one that they have, or else the first that nobody has.

        Once others have all that are left, it is the one that was given out first, whose reader may have gone.
        """
        voted = poll.latest()
        open_rows = dict.fromkeys(row for row in self.items if row not in voted)
        poll.claims = {who: claim for who, claim in poll.claims.items() if claim.until > time.time()}
        own = poll.claims.pop(reviewer, None)
        claimed_until = {claim.row: claim.until for claim in poll.claims.values()}

        if own and own.row in open_rows:
            poll.claims[reviewer] = _claim_on(own.row)
        elif open_rows:
            poll.claims[reviewer] = _claim_on(min(open_rows, key=lambda row: claimed_until.get(row, 0)))

    def _counted(self, poll: Poll) -> list[Vote]:
        return [vote for vote in self.question.counted(poll) if not self.is_fixed or vote.row in self.items]

    def _progress(self, poll: Poll) -> Progress:
        votes = self._counted(poll)
        rows_left = len(self.items.keys() - {vote.row for vote in votes})
        looked_at = votes[: len(votes) - len(votes) % _VOTES_PER_LOOK]
        if self.is_fixed:
            more = rows_left
        else:
            looks = math.ceil(self.question.votes_to_settle(looked_at) / _VOTES_PER_LOOK)
            more = max(0, looks * _VOTES_PER_LOOK - len(votes))

        result = None
        if not more or not rows_left:
            result = self.question.result(looked_at if self.question.is_comparison and rows_left else votes)
        return Progress(votes=len(votes), more=more, is_fixed=self.is_fixed, rows_left=rows_left, result=result)

    def _state(self, poll: Poll, reviewer: str) -> dict[str, Any]:
        """All that a reviewer's page shows: the row to judge, the progress, and the vote that can be undone."""
        claim = poll.claims.get(reviewer)
        own_votes = [vote for vote in poll.votes if vote.reviewer == reviewer and vote.row in self.items]
        progress = self._progress(poll)
        progress.outcome = self.outcome() if self.outcome else None
        return {
            "is_comparison": self.question.is_comparison,
            "row": view_of(self.items[claim.row]) if claim else None,
            "progress": progress.model_dump(),
            "last": self._view_of_vote(own_votes[-1]) if own_votes else None,
        }

    def _view_of_vote(self, vote: Vote) -> dict[str, Any]:
        """A vote as its reviewer gave it. Only here, after the vote, does the page learn what the checks found."""
        item = self.items[vote.row]
        answer = next(answer for answer, choice in item.choices.items() if choice == vote.choice)
        checks = None if self.question.is_comparison else checks_of(item)
        return {"row": vote.row, "answer": answer, "incomplete": bool(vote.incomplete), "checks": checks}


def _withdraw(poll: Poll, reviewer: str, row: str) -> None:
    """Takes a reviewer's vote for a row out of those that count, and remembers it if it was their first."""
    if vote := _vote_among(poll.votes, reviewer, row):
        poll.votes.remove(vote)
        if not _vote_among(poll.undone, reviewer, row):
            poll.undone.append(vote)


def _vote_among(votes: list[Vote], reviewer: str, row: str) -> Vote | None:
    return next((vote for vote in votes if (vote.reviewer, vote.row) == (reviewer, row)), None)


def _claim_on(row: str) -> Claim:
    return Claim(row=row, until=int(time.time()) + CLAIM_SECONDS)
