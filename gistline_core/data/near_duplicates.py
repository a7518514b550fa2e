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
"""The share of two texts' shingles that both have (Jaccard)."""
SHINGLE_BYTES = 16  # About three words.
# A pair at MIN_SIMILARITY shares one of 16 bands of 4 hashes 9,998 times in 10,000.
BANDS, BAND_HASHES = 16, 4
MIN_AGREEMENT = 0.6  # Four standard deviations below MIN_SIMILARITY.

_ODD = np.array([xxhash.xxh3_64_intdigest(bytes([n])) | 1 for n in range(BANDS * BAND_HASHES)], np.uint64)


Signatures = NDArray[np.uint32] | NDArray[np.uint16]


@dataclass(frozen=True)
class Sketches:
    """The shingles of some texts, and a signature for each text."""

    shingles: NDArray[np.uint32]
    offsets: NDArray[np.intp]
    signatures: NDArray[np.uint32]

    @classmethod
    def of(cls, texts: list[str]) -> "Sketches":
        shingles, offsets = _shingles(texts)
        minima = [np.minimum.reduceat(shingles * odd, offsets[:-1]) for odd in _ODD.astype(np.uint32)]
        return cls(shingles, offsets, np.stack(minima, axis=1))

    def shingle_set(self, row: int) -> set[int]:
        return set(self.shingles[self.offsets[row] : self.offsets[row + 1]].tolist())


class SignatureIndex:
    def __init__(self, signatures: Signatures) -> None:
        self._signatures = signatures
        # One text stands for each bucket, so shared boilerplate cannot make the search quadratic.
        self._buckets = [np.unique(_band(signatures, band), return_index=True) for band in range(BANDS)]

    def nearest(self, signatures: Signatures) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """For each, the most similar one here, and the share of their hashes that agree."""
        candidates = np.stack([self._lookup(signatures, band) for band in range(BANDS)], axis=1)
        agreement = (self._signatures[candidates] == signatures[:, None]).mean(axis=2)
        return candidates[np.arange(len(candidates)), agreement.argmax(axis=1)], agreement.max(axis=1)

    def _lookup(self, signatures: Signatures, band: int) -> NDArray[np.intp]:
        """A text in the same bucket. Where there is none, an unrelated one, whose signature will disagree."""
        buckets, rows = self._buckets[band]
        return rows[np.searchsorted(buckets, _band(signatures, band)) % len(rows)]


class NearIndex:
    """Texts to compare others with."""

    def __init__(self, batches: Iterable[list[str]]) -> None:
        self._batches = [Sketches.of(texts) for texts in batches]
        self._starts = np.cumsum([0] + [len(batch.signatures) for batch in self._batches])
        self._index = SignatureIndex(np.concatenate([batch.signatures for batch in self._batches]))

    def matches(self, texts: list[str]) -> NDArray[np.bool_]:
        """For each text, whether the index holds nearly the same."""
        sketches = Sketches.of(texts)
        nearest, agreement = self._index.nearest(sketches.signatures)
        found = np.zeros(len(texts), dtype=bool)
        for row in np.flatnonzero(agreement >= MIN_AGREEMENT).tolist():
            ours, theirs = sketches.shingle_set(row), self._shingles(nearest[row])
            shared = len(ours & theirs)
            found[row] = shared / (len(ours) + len(theirs) - shared) >= MIN_SIMILARITY
        return found

    def _shingles(self, row: int) -> set[int]:
        batch = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self._batches[batch].shingle_set(row - self._starts[batch])


def _band(signatures: Signatures, band: int) -> NDArray[np.uint64]:
    hashes = signatures[:, band * BAND_HASHES : (band + 1) * BAND_HASHES]
    return np.asarray((hashes * _ODD[:BAND_HASHES]).sum(axis=1), dtype=np.uint64)


def _shingles(texts: list[str]) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
    """A hash of the bytes that follow each word's start, for all texts at once, and each text's offset."""
    padded = [b" " + normalise(text) + bytes(SHINGLE_BYTES) for text in texts]
    joined = b"".join(padded)
    data = np.frombuffer(joined, np.uint8)
    # Scripts that are written without spaces take three bytes a character: there, each starts a shingle.
    starts = np.flatnonzero((data[:-1] == ord(" ")) | (data[1:] >= 0xE0)) + 1
    eight_bytes_at = np.ndarray((len(data) - 7,), "<u8", joined, strides=(1,))
    hashes = np.zeros(len(starts), np.uint64)
    for offset in range(0, SHINGLE_BYTES, 8):
        hashes = (hashes ^ eight_bytes_at[starts + offset]) * _ODD[0]
        hashes ^= hashes >> np.uint64(32)
    return hashes.astype(np.uint32), np.searchsorted(starts, np.cumsum([0, *map(len, padded)]))
