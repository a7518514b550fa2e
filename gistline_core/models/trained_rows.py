"""A model remembers hashes of the sources that it was trained on, so that it is never tested on them."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from gistline_core.data.near_duplicates import BAND_HASHES, BANDS, MIN_SIMILARITY, SignatureIndex, Sketches
from gistline_core.data.rows import WITH_COLUMNS, Rows, row_writer
from gistline_core.data.source_hashes import normalise
from gistline_core.errors import InputError

KEYS_FILE = "trained_rows.npy"
SIGNATURES_FILE = "trained_signatures.npy"
# How much may be added at the ends of a trained source for it still to count as seen: in words, and as a share of them.
_ADDED_WORDS, _ADDED_SHARE = 6, 0.2


def remember_rows(rows: Rows, parent_folder: Path, folder: Path) -> None:
    """Saves the keys and signatures of the rows' sources in `folder`, together with those of the parent model."""
    np.save(folder / KEYS_FILE, np.union1d(rows.keys(), trained_keys(parent_folder)))
    signatures = [_stored_signatures(parent_folder), *map(_signatures, rows.batches())]
    np.save(folder / SIGNATURES_FILE, np.concatenate(signatures))


def trained_keys(folder: Path) -> NDArray[np.uint64]:
    """The hashes of the sources that the model in this folder was trained on. Empty if it has no record of them."""
    return np.load(folder / KEYS_FILE) if (folder / KEYS_FILE).is_file() else np.array([], np.uint64)


def seen_in_training(rows: Rows, folder: Path) -> NDArray[np.bool_]:
    """For each row, whether the model in this folder was trained on the same source, or nearly the same."""
    keys = set(trained_keys(folder).tolist())
    seen = np.array([bool(keys) and not keys.isdisjoint(_keys_without_ends(row["source"])) for row in rows], bool)

    signatures = _stored_signatures(folder)
    if len(signatures):
        index = SignatureIndex(signatures)
        similarities = [index.nearest(_signatures(batch))[1] for batch in rows.batches()]
        seen |= np.concatenate(similarities) >= MIN_SIMILARITY
    return seen


def unseen_rows(rows: Rows, model_folder: Path, folder: Path) -> Rows:
    """A copy in `folder` of those rows that the model was not trained on. Raises InputError if there are none."""
    seen = seen_in_training(rows, model_folder)
    if seen.all():
        raise InputError(
            f"The model was trained on all {len(rows):,} of these rows, so their scores would flatter it.\n"
            "Give rows that are new to it. To score these all the same, use `predict` and then `score`."
        )
    unseen = Rows(folder / "unseen.arrow")
    with row_writer(unseen, WITH_COLUMNS) as write:
        for row in compress(rows, ~seen):
            write(row)
    return unseen


def _keys_without_ends(source: str) -> Iterator[int]:
    """The key of the source, and of each version of it with a few words dropped from its start and end.

    Signatures are not enough: a greeting or a "Thanks." changes too many shingles of a short text, and some stored
    models have only keys.
    """
    words = normalise(source).split()
    most_dropped = min(_ADDED_WORDS, int(_ADDED_SHARE * len(words)))
    for from_start in range(most_dropped + 1):
        for from_end in range(most_dropped - from_start + 1):
            yield xxhash.xxh3_64_intdigest(b" ".join(words[from_start : len(words) - from_end]))


def _signatures(batch: pa.RecordBatch) -> NDArray[np.uint16]:
    """The MinHash signature of each source in the batch, one a row, cut to 16 bits a hash."""
    return Sketches.of(batch["source"].to_pylist()).signatures.astype(np.uint16)


def _stored_signatures(folder: Path) -> NDArray[np.uint16]:
    """The MinHash signatures of a model's training sources, one a row. There are no rows if it stores none."""
    path = folder / SIGNATURES_FILE
    return np.load(path) if path.is_file() else np.empty((0, BANDS * BAND_HASHES), np.uint16)
