"""Longest common subsequences (LCS) of words, for ROUGE-L and ROUGE-Lsum.

One integer, with a bit for each word of the reference, stands for a column of the dynamic-programming table. A bit is
clear where the LCS grows by that word (Hyyrö, "Bit-parallel LCS-length computation revisited", 2004).
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import chain

from gistline_core.errors import InputError

_MAX_WORDS = 20_000
"""The table may be as large as that of two texts of this length. So a long text may still meet a short one."""
_REVERSED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def lcs_length(prediction: list[str], reference: list[str]) -> int:
    """The length of the longest common subsequence of two lists of words."""
    table = _Table([reference], prediction)
    (last_column,) = deque(table.columns(prediction), maxlen=1)
    return len(reference) - last_column.bit_count()


def union_lcs_length(prediction: list[list[str]], reference: list[list[str]]) -> int:
    """How many words of the reference are in the LCS of their sentence with any sentence of the prediction.

    As in rouge-score, a word counts no more often than the prediction has it.
    """
    predicted_words = list(chain.from_iterable(prediction))
    table = _Table(reference, predicted_words)
    common_words = Counter(table.union_lcs(prediction))
    return (common_words & Counter(predicted_words)).total()


class _Table:
    """The LCS tables of all the reference's sentences side by side, with a clear bit between them to stop carries."""

    def __init__(self, reference: list[list[str]], predicted_words: list[str]) -> None:
        _check_size(len(predicted_words), sum(map(len, reference)))
        self.slots: list[str | None] = [None]
        for sentence in reference:
            self.slots += [*sentence, None]
        self.size = len(self.slots) // 8 + 1  # in bytes

        wanted = {None, *predicted_words}
        bitmaps: dict[str | None, bytearray] = defaultdict(lambda: bytearray(self.size))
        for index, word in enumerate(self.slots):
            if word in wanted:
                bitmaps[word][index // 8] |= 1 << (index % 8)
        self.positions = {word: int.from_bytes(bitmaps.pop(word), "little") for word in list(bitmaps)}
        self.gaps = self.positions[None]
        self.words = ((1 << len(self.slots)) - 1) ^ self.gaps

    def columns(self, sentence: list[str]) -> Iterator[int]:
        """The column before the predicted sentence, and the column after each of its words."""
        column = self.words
        yield column
        for word in sentence:
            matches = column & self.positions.get(word, 0)
            column = ((column + matches) | (column - matches)) & self.words
            yield column

    def union_lcs(self, prediction: list[list[str]]) -> list[str]:
        """The reference's words that are in an LCS with any of the predicted sentences.

        Of several equally long subsequences, rouge-score takes this one: in each column from the last, it goes back
        through the reference to a word that matches, or at which the LCS grew. Here all of the reference's sentences
        take that step at once, each with a cursor. The bits are mirrored, because a borrow only travels upwards.
        """
        words = self._mirrored(self.words)
        gaps = self._mirrored(self.gaps)
        last_words = (gaps << 1) & words
        common = 0
        for sentence in prediction:
            columns = list(self.columns(sentence))
            cursors = last_words
            for word in reversed(sentence):
                matches = self._mirrored(self.positions.get(word, 0))
                stops = gaps | matches | self._mirrored(self.words ^ columns.pop())
                cursors = stops & ~(stops - cursors)  # the nearest stop at or above each cursor
                matched = cursors & matches
                common |= matched
                cursors += matched  # moves those cursors on by one word

        bits = f"{common:0{8 * self.size}b}"
        return [word for word, bit in zip(self.slots, bits, strict=False) if word and bit == "1"]

    def _mirrored(self, bits: int) -> int:
        """The bits in the opposite order."""
        return int.from_bytes(bits.to_bytes(self.size, "little").translate(_REVERSED_BYTES), "big")


def _check_size(predicted_words: int, reference_words: int) -> None:
    """Refuses two texts whose table is over the limit, since time and memory grow with the product of their lengths."""
    if predicted_words * reference_words > _MAX_WORDS**2:
        raise InputError(
            f"An output of {predicted_words:,} words and a reference of {reference_words:,} are too long for ROUGE-L "
            f"and ROUGE-Lsum, whose limit is {_MAX_WORDS:,} × {_MAX_WORDS:,} words.\n"
            "Put each text in a row of its own, or use --set 'score.metrics=[rouge1, rouge2]'."
        )
