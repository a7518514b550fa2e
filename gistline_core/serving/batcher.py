"""The queue in front of the model and its judges. It fills each batch from all waiting requests, round-robin."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.predictor import Predictor
from gistline_core.inference.reranking import Judging

_BATCH_ROWS = 32
_BATCH_TOKENS = 6000
_SHARE_TOKENS = 1024
"""The tokens that one request may put into a batch while others wait."""
_GATHER_SECONDS = 0.05


class Abandoned(Exception):
    """The request was given up, for instance because its client hung up, so nobody waits for the answer."""


@dataclass(eq=False)
class Ticket:
    """One request's place in the queue: its waiting token sequences, and the results that come back for them."""

    predictor: Predictor
    decoding: Decoding = field(default_factory=Decoding)
    sequences: deque[tuple[int, list[int]]] = field(default_factory=deque)
    results: SimpleQueue[Any] = field(default_factory=SimpleQueue)
    tokens_read: int = 0
    abandoned: bool = False


class BatchRow(NamedTuple):
    """One token sequence of a batch, with its request and its number within that request."""

    ticket: Ticket
    number: int
    sequence: list[int]


Batch = list[BatchRow]


class Batcher:
    """Runs the model in one worker thread, on batches that mix the sequences of concurrent requests."""

    def __init__(self) -> None:
        self._waiting: list[Ticket] = []
        self._changed = threading.Condition()
        self._for_judge: dict[Ticket, int] = {}
        """The requests in line for a judge, with their numbers of summaries. It is the first one's turn."""
        self._judge_moved = threading.Condition()
        self._closed = False
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def __len__(self) -> int:
        """The number of sequences that wait for the model, and of summaries that wait for a judge."""
        # Both are copied, since other threads change them. The first in line for a judge is not waiting any more.
        tickets, summaries = list(self._waiting), list(self._for_judge.values())
        return sum(len(ticket.sequences) for ticket in tickets) + sum(summaries[1:])

    def queued(self, ticket: Ticket) -> Predictor:
        """A copy of the ticket's predictor whose calls to the model and to its judges go through this queue."""
        predictor = copy(ticket.predictor)
        predictor.forward = partial(self._forward, ticket)
        if predictor.rerank_judge:
            predictor.rerank_judge = partial(self._judge, ticket, predictor.rerank_judge)
        if predictor.guard_judge:
            predictor.guard_judge = partial(self._judge, ticket, predictor.guard_judge)
        predictor.progress_bar = None
        return predictor

    def abandon(self, ticket: Ticket) -> None:
        """Drops the ticket's waiting work, and makes the thread that waits for it raise `Abandoned`."""
        with self._changed:
            ticket.abandoned = True
            self._waiting = [other for other in self._waiting if other is not ticket]
        ticket.results.put(Abandoned())
        with self._judge_moved:
            self._judge_moved.notify_all()

    def close(self) -> None:
        """Stops the worker thread, and waits for it to finish its current batch."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._worker.join()

    def _forward(self, ticket: Ticket, sequences: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, Any]]:
        """Queues the sequences, and yields each one's number and result as the worker finishes it."""
        with self._changed:
            if sequences and not ticket.abandoned:
                ticket.decoding = decoding
                ticket.sequences = deque(sorted(enumerate(sequences), key=lambda pair: len(pair[1])))
                ticket.tokens_read += sum(map(len, sequences))
                self._waiting.append(ticket)
                self._changed.notify()

        for _ in sequences:
            result = ticket.results.get()
            if isinstance(result, Exception):
                raise result
            yield result

    def _judge(self, ticket: Ticket, judge: Judging, sources: Sequence[str], summaries: Sequence[str]) -> list[Finding]:
        """A judge's findings for a few summaries, once it is the request's turn.

        The judge runs in the request's own thread, so that the model meanwhile writes for other requests.
        """
        try:
            with self._judge_moved:
                self._for_judge[ticket] = len(summaries)
                self._judge_moved.wait_for(lambda: ticket.abandoned or next(iter(self._for_judge)) is ticket)
            if ticket.abandoned:
                raise Abandoned
            return judge(sources, summaries)
        finally:
            with self._judge_moved:
                del self._for_judge[ticket]
                self._judge_moved.notify_all()

    def _work(self) -> None:
        """The worker thread's loop: gathers and runs batches until the batcher is closed."""
        expected_requests = 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                self._gather(expected_requests)
                if self._closed:
                    return
                if not self._waiting:  # the clients hung up meanwhile
                    expected_requests = 0
                    continue
                batch = self._next_batch()

            _run_batch(batch)
            answered = {row.ticket for row in batch}
            expected_requests = len(answered.union(self._waiting))

    def _gather(self, expected_requests: int) -> None:
        """Waits briefly until this many requests are in the queue. The caller holds the lock.

        Clients that were just answered are likely to ask again at once. A lone client is never kept waiting.
        """
        deadline = time.monotonic() + _GATHER_SECONDS
        while len(self._waiting) < expected_requests:
            if not self._changed.wait(deadline - time.monotonic()):
                return

    def _next_batch(self) -> Batch:
        """Takes the next batch off the queue and returns it: one sequence of each request in turn, until it is full.

        Only requests with the same model and decoding as the first in the queue take part.
        """
        first = self._waiting[0]
        turns = deque(
            ticket
            for ticket in self._waiting
            if ticket.predictor is first.predictor and ticket.decoding == first.decoding
        )
        share = _SHARE_TOKENS if len(self._waiting) > 1 else _BATCH_TOKENS

        batch: Batch = []
        tokens_taken: dict[Ticket, int] = {}
        while turns and len(batch) < _BATCH_ROWS and sum(tokens_taken.values()) < _BATCH_TOKENS:
            ticket = turns.popleft()
            number, sequence = ticket.sequences.popleft()
            batch.append(BatchRow(ticket, number, sequence))
            tokens_taken[ticket] = tokens_taken.get(ticket, 0) + len(sequence)
            if ticket.sequences and tokens_taken[ticket] < share:
                turns.append(ticket)

        # Requests that had a turn go to the back of the queue.
        unfinished = [ticket for ticket in self._waiting if ticket.sequences]
        self._waiting = sorted(unfinished, key=lambda ticket: ticket in tokens_taken)
        return batch


def _run_batch(batch: Batch) -> None:
    """Runs the model on a batch, and puts each result, or the failure, into its ticket's queue.

    If a shared batch fails, each request is tried alone, so that only the request at fault gets the error.
    """
    first = batch[0].ticket
    unanswered = dict(enumerate(batch))
    try:
        for position, result in first.predictor.forward([row.sequence for row in batch], first.decoding):
            row = unanswered.pop(position)
            row.ticket.results.put((row.number, result))
    except Exception as error:
        if all(row.ticket is first for row in batch):
            first.results.put(error)
            return
        for ticket in dict.fromkeys(row.ticket for row in unanswered.values()):
            _run_batch([row for row in unanswered.values() if row.ticket is ticket])
