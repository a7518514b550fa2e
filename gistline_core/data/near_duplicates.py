"""Finds near duplicates in linear time: MinHash proposes a match, and the texts' shingles confirm it.

Stored models hold signatures, so the hashing must not change.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import xxhash
from numpy.typing import NDArray

from gistline_core.data.source_hashes import normalise

MIN_SIMILARITY = 0.8
"""Two texts are near duplicates if they have at least this share of their shingles in common (Jaccard)."""
SHINGLE_BYTES = 16  # About three words.
# A pair at MIN_SIMILARITY shares one of 16 bands of 4 hashes 9,998 times in 10,000.
BANDS, BAND_HASHES = 16, 4
# Shingles are compared where this share of two signatures agrees: four standard deviations below MIN_SIMILARITY.
MIN_AGREEMENT = 0.6

# One odd number for each hash function. Multiplying by an odd number permutes the integers of a fixed width.
_MULTIPLIERS = np.array([xxhash.xxh3_64_intdigest(bytes([n])) | 1 for n in range(BANDS * BAND_HASHES)], np.uint64)
_LOWEST_THREE_BYTE_LEAD = 0xE0  # In UTF-8, a byte from here up starts a character of three bytes or more.

Signatures = NDArray[np.uint32] | NDArray[np.uint16]
"""MinHash signatures, with one row for each text."""


@dataclass(frozen=True)
class Sketches:
    """The hashed shingles of some texts, and a MinHash signature for each text."""

    shingles: NDArray[np.uint32]
    offsets: NDArray[np.intp]
    """Text `n` has the shingles from `offsets[n]` up to `offsets[n + 1]`."""
    signatures: NDArray[np.uint32]

    @classmethod
    def of(cls, texts: list[str]) -> "Sketches":
        """The sketches of the texts, in their order."""
        shingles, offsets = _shingles(texts)
        minima = [np.minimum.reduceat(shingles * factor, offsets[:-1]) for factor in _MULTIPLIERS.astype(np.uint32)]
        return cls(shingles, offsets, np.stack(minima, axis=1))

    def shingle_set(self, row: int) -> set[int]:
        """The distinct shingle hashes of one text."""
        return set(self.shingles[self.offsets[row] : self.offsets[row + 1]].tolist())


class SignatureIndex:
    """An index that finds similar MinHash signatures by their bands (locality-sensitive hashing)."""

    def __init__(self, signatures: Signatures) -> None:
        self._signatures = signatures
        # One text stands for each bucket, so shared boilerplate cannot make the search quadratic.
        self._buckets = [np.unique(_band_hashes(signatures, band), return_index=True) for band in range(BANDS)]

    def nearest(self, signatures: Signatures) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """For each signature: the row of the best candidate in the index, and the share of their hashes that agree."""
        candidates = np.stack([self._lookup(signatures, band) for band in range(BANDS)], axis=1)
        agreement = (self._signatures[candidates] == signatures[:, None]).mean(axis=2)
        return candidates[np.arange(len(candidates)), agreement.argmax(axis=1)], agreement.max(axis=1)

    def _lookup(self, signatures: Signatures, band: int) -> NDArray[np.intp]:
        """For each signature, the row of an indexed text in the same bucket of this band.

        Where the bucket is empty, the row is that of an unrelated text, whose signature will disagree.
        """
        buckets, rows = self._buckets[band]
        return rows[np.searchsorted(buckets, _band_hashes(signatures, band)) % len(rows)]


class NearIndex:
    """An index of texts, which tells whether other texts are near duplicates of them."""

    def __init__(self, batches: Iterable[list[str]]) -> None:
        self._batches = [Sketches.of(texts) for texts in batches]
        self._starts = np.cumsum([0] + [len(batch.signatures) for batch in self._batches])
        self._index = SignatureIndex(np.concatenate([batch.signatures for batch in self._batches]))

    def matches(self, texts: list[str]) -> NDArray[np.bool_]:
        """For each text, whether the index holds a near duplicate of it."""
        sketches = Sketches.of(texts)
        nearest, agreement = self._index.nearest(sketches.signatures)

        found = np.zeros(len(texts), dtype=bool)
        for row in np.flatnonzero(agreement >= MIN_AGREEMENT).tolist():
            ours, theirs = sketches.shingle_set(row), self._shingle_set(nearest[row])
            shared = len(ours & theirs)
            found[row] = shared / (len(ours) + len(theirs) - shared) >= MIN_SIMILARITY
        return found

    def _shingle_set(self, row: int) -> set[int]:
        """The distinct shingle hashes of one indexed text. Rows are counted across all batches."""
        batch = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self._batches[batch].shingle_set(row - self._starts[batch])


def _band_hashes(signatures: Signatures, band: int) -> NDArray[np.uint64]:
    """For each signature, one number that combines its hashes in this band, and so names its bucket."""
    hashes = signatures[:, band * BAND_HASHES : (band + 1) * BAND_HASHES]
    return np.asarray((hashes * _MULTIPLIERS[:BAND_HASHES]).sum(axis=1), dtype=np.uint64)


def _shingles(texts: list[str]) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
    """The shingle hashes of all texts in one array, and the offsets at which each text's hashes start and end.

    A shingle is the `SHINGLE_BYTES` bytes from the start of a word.
    """
    padded = [b" " + normalise(text) + bytes(SHINGLE_BYTES) for text in texts]
    joined = b"".join(padded)
    data = np.frombuffer(joined, np.uint8)

    # Scripts that are written without spaces take three bytes a character: there, each starts a shingle.
    starts = np.flatnonzero((data[:-1] == ord(" ")) | (data[1:] >= _LOWEST_THREE_BYTE_LEAD)) + 1

    # An overlapping view: item n is the eight bytes from position n, as one number.
    eight_bytes_at = np.ndarray((len(data) - 7,), "<u8", joined, strides=(1,))
    hashes = np.zeros(len(starts), np.uint64)
    for offset in range(0, SHINGLE_BYTES, 8):
        hashes = (hashes ^ eight_bytes_at[starts + offset]) * _MULTIPLIERS[0]
        hashes ^= hashes >> np.uint64(32)

    text_bounds = np.cumsum([0, *map(len, padded)])
    return hashes.astype(np.uint32), np.searchsorted(starts, text_bounds)
