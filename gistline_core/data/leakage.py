"""Finds the rows of one split that duplicate a row of another."""

from collections.abc import Callable, Iterable
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from gistline_core.data.near_duplicates import NearIndex
from gistline_core.data.profile import Leakage, Profile
from gistline_core.data.readers import Origin
from gistline_core.data.rows import Rows, Splits
from gistline_core.data.splitting import HELD_OUT, is_correction
from gistline_core.errors import InputError
from gistline_core.messages import progress_bar

MUCH_LEAKAGE = 0.1
"""A larger share of leaking training rows gets a warning."""


class Sources:
    """A set of sources, which finds the rows whose source is the same as one of them, or nearly the same."""

    def __init__(self, keys: NDArray[np.uint64], batches: Iterable[list[str]]) -> None:
        self.keys = keys
        self._near = NearIndex(filter(None, batches)) if len(keys) else None

    @classmethod
    def of(cls, *splits: Rows) -> "Sources":
        """The sources of all rows of these splits."""
        keys = np.concatenate([rows.keys() for rows in splits])
        return cls(keys, (batch["source"].to_pylist() for rows in splits for batch in rows.batches()))

    @classmethod
    def corrected_in(cls, *splits: Rows) -> "Sources":
        """The sources of the rows of these staged splits whose targets come from corrections."""
        keys = np.concatenate([rows.keys()[is_correction(rows)] for rows in splits])
        batches = (batch.to_pylist() for rows in splits for batch in rows.batches())
        return cls(keys, ([row["source"] for row in rows if row["origin"] == Origin.CORRECTION] for rows in batches))

    def copies_in(self, rows: Rows, progress: Callable[[int], object] | None = None) -> NDArray[np.bool_]:
        """For each row, whether it is such a copy. `progress` is called with the size of each finished batch."""
        if not self._near:
            return np.zeros(len(rows), dtype=bool)
        copies = np.isin(rows.keys(), self.keys)
        start = 0
        for batch in rows.batches():
            copies[start : start + len(batch)] |= self._near.matches(batch["source"].to_pylist())
            start += len(batch)
            if progress:
                progress(len(batch))
        return copies


def find_leaks(staged: Splits, profile: Profile) -> NDArray[np.bool_]:
    """For each training row, whether its source is the same, or nearly the same, as that of a held-out row.

    A correction is never a leak, since its copies have left the held-out splits. The leaks are logged in the profile.
    Raises InputError if every training row leaks.
    """
    train = staged["train"]
    with progress_bar("Checking for leakage", total=len(train)) as bar:
        held_out = Sources.of(*(staged[split] for split in HELD_OUT))
        leaks = held_out.copies_in(train, bar.update) & ~is_correction(train)

    profile.leakage = log_duplicates(train, leaks, held_out.keys, "a held-out row", profile)
    if leaks.all():
        raise InputError(
            f"{profile.files[0].name}: all {len(train):,} training rows have the same or nearly the same "
            "source as a validation or test row, so none is left to train on.\n"
            "Give the splits different rows, and remove boilerplate that makes up most of each source."
        )
    if leaks.mean() > MUCH_LEAKAGE:
        profile.warnings.append(f"{leaks.mean():.0%} of the training rows repeat a validation or test row.")
    return leaks


def log_duplicates(
    staged: Rows, duplicates: NDArray[np.bool_], original_keys: NDArray[np.uint64], original: str, profile: Profile
) -> Leakage:
    """Logs the marked rows as left out, with their files and lines, and returns how many are exact and near copies.

    `original` says what they duplicate, such as `a test row`.
    """
    if not duplicates.any():
        return Leakage()
    exact = np.isin(staged.keys()[duplicates], original_keys)
    places = (place for batch in staged.batches() for place in batch.select(["file", "line"]).to_pylist())
    for place, is_exact in zip(compress(places, duplicates), exact, strict=True):
        kind = "duplicate" if is_exact else "near duplicate"
        profile.leave_out(f"{kind} of {original}", place["file"], place["line"])
    return Leakage(exact=int(exact.sum()), near=int((~exact).sum()))
