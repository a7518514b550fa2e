"""Groups sequences of similar length into batches, and runs them within the memory that there is."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from . import log
from .device import is_out_of_memory
from .errors import GistlineError

Result = TypeVar("Result")


def batches_by_length(lengths: Sequence[int], max_tokens: int, max_rows: int) -> Iterator[list[int]]:
    """Batches of row indices, grouped by length so that they need little padding.

    A batch has at least one row, and otherwise at most `max_rows` rows and `max_tokens` tokens with its padding. The
    longest rows come first, so that a lack of memory shows early.
    """
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    start = 0
    while start < len(order):
        longest = max(1, lengths[order[start]])
        size = max(1, min(max_rows, max_tokens // longest))
        yield order[start : start + size]
        start += size


def run_batches(
    run: Callable[[list[int]], Result], batches: Iterable[list[int]], work: str, advice: str
) -> Iterator[tuple[list[int], Result]]:
    """Each batch, with what `run` returns for it. If memory runs out, all that remain are halved.

    `work` is a word for messages, such as "generating". `advice` says what to do if a single row is too much.
    """
    waiting = list(batches)
    while waiting:
        batch = waiting.pop(0)
        try:
            result = run(batch)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(batch) == 1:
                raise GistlineError(f"Out of memory while {work}, even for one text at a time.\n{advice}") from None
            log.info(f"Out of memory while {work} for {len(batch)} texts at a time, so the batches are halved.")
            waiting = [half for whole in (batch, *waiting) for half in (whole[::2], whole[1::2]) if half]
        else:
            yield batch, result


def judged_in_order(judge: Callable[[list[int]], list[Result]], batches: Iterable[list[int]]) -> list[Result]:
    """A judge's result for each row of the batches, in the order of the rows' indices."""
    by_row: dict[int, Result] = {}
    for batch, results in run_batches(judge, batches, "judging", "Use a smaller judge."):
        by_row.update(zip(batch, results, strict=True))
    return [by_row[row] for row in sorted(by_row)]
