"""Groups sequences of similar length into batches."""

from collections.abc import Iterator, Sequence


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
