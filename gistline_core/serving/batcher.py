"""One queue before the model: clients share its batches, and take turns in them."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any

from gistline_core.inference.manifest import Decoding
from gistline_core.inference.predictor import Predictor

_BATCH_ROWS, _BATCH_TOKENS = 32, 6000
_SHARE_TOKENS = 1024
"""What one request may put into a batch while others wait."""
_GATHER_SECONDS = 0.05


class Abandoned(Exception):
    """Nobody waits for the answer any more."""


@dataclass(eq=False)
class Ticket:
    """One request's place in the queue."""

    predictor: Predictor
    decoding: Decoding = field(default_factory=Decoding)
    sequences: deque[tuple[int, list[int]]] = field(default_factory=deque)
    results: SimpleQueue[Any] = field(default_factory=SimpleQueue)
    tokens_read: int = 0
    abandoned: bool = False


Batch = list[tuple[Ticket, int, list[int]]]


class Batcher:
    def __init__(self) -> None:
        self._waiting: list[Ticket] = []
        self._changed = threading.Condition()
        self._closed = False
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def __len__(self) -> int:
        return sum(len(ticket.sequences) for ticket in self._waiting[:])

    def queued(self, ticket: Ticket) -> Predictor:
        """The ticket's predictor, with this queue between it and its model."""
        predictor = copy(ticket.predictor)
        predictor.forward = partial(self._forward, ticket)
        predictor.progress_bar = None
        return predictor

    def abandon(self, ticket: Ticket) -> None:
        with self._changed:
            ticket.abandoned = True
            self._waiting = [one for one in self._waiting if one is not ticket]
        ticket.results.put(Abandoned())

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._worker.join()

    def _forward(self, ticket: Ticket, sequences: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, Any]]:
        with self._changed:
            if sequences and not ticket.abandoned:
                ticket.decoding = decoding
                ticket.sequences = deque(sorted(enumerate(sequences), key=lambda pair: len(pair[1])))
                ticket.tokens_read += sum(map(len, sequences))
                self._waiting.append(ticket)
                self._changed.notify()
        for _ in sequences:
            if isinstance(result := ticket.results.get(), Exception):
                raise result
            yield result

    def _work(self) -> None:
        clients = 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                # Those who were just answered are about to ask again. A lone client never waits for that.
                deadline = time.monotonic() + _GATHER_SECONDS
                while len(self._waiting) < clients and self._changed.wait(deadline - time.monotonic()):
                    pass
                if self._closed:
                    return
                if not self._waiting:  # they hung up meanwhile
                    clients = 0
                    continue
                batch = self._next_batch()
            _run(batch)
            answered = {ticket for ticket, *_ in batch}
            clients = len(answered.union(self._waiting))

    def _next_batch(self) -> Batch:
        """A sequence of each request in turn, among those that want the same model and decoding as the oldest."""
        oldest = self._waiting[0]
        alike = [one for one in self._waiting if (one.predictor, one.decoding) == (oldest.predictor, oldest.decoding)]
        share = _SHARE_TOKENS if len(self._waiting) > 1 else _BATCH_TOKENS
        batch: Batch = []
        turns, taken = deque(alike), dict[Ticket, int]()
        while turns and len(batch) < _BATCH_ROWS and sum(taken.values()) < _BATCH_TOKENS:
            ticket = turns.popleft()
            number, sequence = ticket.sequences.popleft()
            batch.append((ticket, number, sequence))
            taken[ticket] = taken.get(ticket, 0) + len(sequence)
            if ticket.sequences and taken[ticket] < share:
                turns.append(ticket)
        self._waiting = sorted((one for one in self._waiting if one.sequences), key=taken.__contains__)
        return batch


def _run(batch: Batch) -> None:
    """If it fails, each request is tried alone, so that only the one at fault is told so."""
    unanswered, first = dict(enumerate(batch)), batch[0][0]
    try:
        for place, result in first.predictor.forward([sequence for *_, sequence in batch], first.decoding):
            ticket, number, _ = unanswered.pop(place)
            ticket.results.put((number, result))
    except Exception as error:
        if all(ticket is first for ticket, *_ in batch):
            first.results.put(error)
            return
        for own in dict.fromkeys(ticket for ticket, *_ in unanswered.values()):
            _run([one for one in unanswered.values() if one[0] is own])
