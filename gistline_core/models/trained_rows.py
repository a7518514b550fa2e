"""A model remembers hashes of the sources that it was trained on, so that it is never tested on them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from gistline_core.config import SPLITS
from gistline_core.data.near_duplicates import BAND_HASHES, BANDS, MIN_SIMILARITY, SignatureIndex, Sketches
from gistline_core.data.rows import Rows, Splits
from gistline_core.data.source_hashes import normalise

KEYS_FILE = "trained_rows.npy"
SIGNATURES_FILE = "trained_signatures.npy"
_ADDED_WORDS, _ADDED_SHARE = 6, 0.2


def remember_rows(rows: Rows, parent_folder: Path, folder: Path) -> None:
    np.save(folder / KEYS_FILE, np.union1d(rows.keys(), trained_keys(parent_folder)))
    np.save(
        folder / SIGNATURES_FILE, np.concatenate([_stored_signatures(parent_folder), *map(_signatures, rows.batches())])
    )


def trained_keys(folder: Path) -> NDArray[np.uint64]:
    return np.load(folder / KEYS_FILE) if (folder / KEYS_FILE).is_file() else np.array([], np.uint64)


def seen_in_training(rows: Rows, folder: Path) -> NDArray[np.bool_]:
    """For each row, whether the model was trained on the same source, or nearly the same."""
    keys, stored = set(trained_keys(folder).tolist()), _stored_signatures(folder)
    seen = np.array([bool(keys) and not keys.isdisjoint(_keys_without_ends(row["source"])) for row in rows], bool)
    if len(stored):
        index = SignatureIndex(stored)
        seen |= np.concatenate([index.nearest(_signatures(batch))[1] >= MIN_SIMILARITY for batch in rows.batches()])
    return seen


def shares_rows(splits: Splits, folder: Path) -> bool:
    keys = trained_keys(folder)
    is_exact = any(np.isin(splits[split].keys(), keys).any() for split in SPLITS)
    return is_exact or bool(seen_in_training(splits["test"], folder).any())


def _keys_without_ends(source: str) -> Iterator[int]:
    """A greeting or a "Thanks." changes too many shingles of a short text, and older models have only keys."""
    words = normalise(source).split()
    most = min(_ADDED_WORDS, int(_ADDED_SHARE * len(words)))
    for first in range(most + 1):
        for last in range(most - first + 1):
            yield xxhash.xxh3_64_intdigest(b" ".join(words[first : len(words) - last]))


def _signatures(batch: pa.RecordBatch) -> NDArray[np.uint16]:
    return Sketches.of(batch["source"].to_pylist()).signatures.astype(np.uint16)


def _stored_signatures(folder: Path) -> NDArray[np.uint16]:
    path = folder / SIGNATURES_FILE
    return np.load(path) if path.is_file() else np.empty((0, BANDS * BAND_HASHES), np.uint16)
