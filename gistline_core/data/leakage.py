"""Finds the training rows that duplicate a validation or test row."""

import numpy as np
from numpy.typing import NDArray

from gistline_core.data.near_duplicates import NearIndex
from gistline_core.data.profile import Leakage, Profile
from gistline_core.data.rows import Splits
from gistline_core.data.splitting import HELD_OUT
from gistline_core.errors import InputError
from gistline_core.messages import progress_bar

MUCH_LEAKAGE = 0.1
"""A larger share of leaking training rows gets a warning."""


def find_leaks(staged: Splits, profile: Profile) -> NDArray[np.bool_]:
    """For each training row, whether its source is the same, or nearly the same, as that of a held-out row.

    The leaks are logged in the profile, with the file and line that `split_rows` stored for each row.
    Raises InputError if every training row leaks.
    """
    train_keys = staged["train"].keys()
    validation_keys = staged["validation"].keys()
    test_keys = staged["test"].keys()
    exact = np.isin(train_keys, np.concatenate([validation_keys, test_keys]))

    leaks = exact.copy()
    with progress_bar("Checking for leakage", total=len(train_keys)) as bar:
        held_out = NearIndex(batch["source"].to_pylist() for split in HELD_OUT for batch in staged[split].batches())
        start = 0
        for batch in staged["train"].batches():
            end = start + len(batch)
            leaks[start:end] |= held_out.matches(batch["source"].to_pylist())
            for row in np.flatnonzero(leaks[start:end]).tolist():
                kind = "duplicate" if exact[start + row] else "near duplicate"
                profile.leave_out(f"{kind} of a held-out row", batch["file"][row].as_py(), batch["line"][row].as_py())
            bar.update(len(batch))
            start = end

    profile.leakage = Leakage(exact=int(exact.sum()), near=int((leaks & ~exact).sum()))
    if leaks.all():
        raise InputError(
            f"{profile.files[0].name}: all {len(train_keys):,} training rows have the same or nearly the same "
            "source as a validation or test row, so none is left to train on.\n"
            "Give the splits different rows, and remove boilerplate that makes up most of each source."
        )
    if leaks.mean() > MUCH_LEAKAGE:
        profile.warnings.append(f"{leaks.mean():.0%} of the training rows repeat a validation or test row.")
    if shared := int(np.isin(test_keys, validation_keys).sum()):
        profile.warnings.append(
            f"Validation has the source of {shared:,} of the {len(test_keys):,} test rows. Both are left as "
            "given, so test scores may be a little too high."
        )
    return leaks
