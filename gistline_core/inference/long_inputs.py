"""Splits a source that is over the model's limit into parts that fit."""

from collections.abc import Iterator

from .sentences import split_sentences
from .vocabulary import Vocabulary


def split_to_fit(text: str, vocabulary: Vocabulary, room: int) -> list[str]:
    """Groups of whole sentences, in order, of at most `room` tokens each."""
    parts: list[list[str]] = []
    free = 0
    for piece, size in _fitting_pieces(split_sentences(text), vocabulary, room):
        if size > free or not parts:
            parts.append([])
            free = room
        parts[-1].append(piece)
        free -= size
    return [" ".join(part) for part in parts]


def _fitting_pieces(pieces: list[str], vocabulary: Vocabulary, room: int) -> Iterator[tuple[str, int]]:
    """A sentence too long by itself is halved, between words if it has any."""
    for piece in pieces:
        (ids,) = vocabulary.encode([" " + vocabulary.beginning(piece, room)])
        if len(ids) <= room or len(piece) < 2:
            yield piece, len(ids)
            continue
        middle = len(piece) // 2
        space = piece.rfind(" ", middle // 2 + 1, middle + 1)
        cut = space if space > 0 else middle
        yield from _fitting_pieces([piece[:cut].strip(), piece[cut:].strip()], vocabulary, room)
