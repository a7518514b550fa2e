"""Finds near duplicates in linear time: MinHash proposes a match, and the texts' shingles confirm it."""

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


class NearIndex:
    """Texts to compare others with."""

    def __init__(self, batches: Iterable[list[str]]) -> None:
        self._batches = [Sketches.of(texts) for texts in batches]
        self._starts = np.cumsum([0] + [len(batch.signatures) for batch in self._batches])
        self._signatures = np.concatenate([batch.signatures for batch in self._batches])
        # One text stands for each bucket, so shared boilerplate cannot make the search quadratic.
        self._buckets = [np.unique(_band(self._signatures, b), return_index=True) for b in range(BANDS)]

    def matches(self, texts: list[str]) -> NDArray[np.bool_]:
        """For each text, whether the index holds nearly the same."""
        sketches = Sketches.of(texts)
        candidates = np.stack([self._lookup(sketches, band) for band in range(BANDS)], axis=1)
        agreement = (self._signatures[candidates] == sketches.signatures[:, None]).mean(axis=2)
        found = np.zeros(len(texts), dtype=bool)
        for row in np.flatnonzero(agreement.max(axis=1) >= MIN_AGREEMENT).tolist():
            ours, theirs = sketches.shingle_set(row), self._shingles(candidates[row, agreement[row].argmax()])
            shared = len(ours & theirs)
            found[row] = shared / (len(ours) + len(theirs) - shared) >= MIN_SIMILARITY
        return found

    def _lookup(self, sketches: Sketches, band: int) -> NDArray[np.intp]:
        """A text in the same bucket. Where there is none, an unrelated one, whose signature will disagree."""
        buckets, rows = self._buckets[band]
        return rows[np.searchsorted(buckets, _band(sketches.signatures, band)) % len(rows)]

    def _shingles(self, row: int) -> set[int]:
        batch = int(np.searchsorted(self._starts, row, side="right")) - 1
        return self._batches[batch].shingle_set(row - self._starts[batch])


def _band(signatures: NDArray[np.uint32], band: int) -> NDArray[np.uint64]:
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
