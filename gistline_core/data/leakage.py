"""Finds the training rows that would give away validation or test."""

import numpy as np
from numpy.typing import NDArray

from gistline_core.data.near_duplicates import NearIndex
from gistline_core.data.profile import Leakage, Profile
from gistline_core.data.rows import Splits
from gistline_core.data.splitting import HELD_OUT
from gistline_core.errors import InputError
from gistline_core.messages import progress_bar

MUCH_LEAKAGE = 0.1


def find_leaks(staged: Splits, profile: Profile) -> NDArray[np.bool_]:
    """Marks the training rows whose source is, or nearly is, that of a held-out row."""
    train, validation, test = (staged[split].keys() for split in ("train", *HELD_OUT))
    exact = np.isin(train, np.concatenate([validation, test]))
    leaks = exact.copy()
    with progress_bar("Checking for leakage", total=len(train)) as bar:
        index = NearIndex(b["source"].to_pylist() for split in HELD_OUT for b in staged[split].batches())
        start = 0
        for batch in staged["train"].batches():
            end = start + len(batch)
            leaks[start:end] |= index.matches(batch["source"].to_pylist())
            for row in np.flatnonzero(leaks[start:end]).tolist():
                reason = f"{'duplicate' if exact[start + row] else 'near duplicate'} of a held-out row"
                profile.leave_out(reason, batch["file"][row].as_py(), batch["line"][row].as_py())
            bar.update(len(batch))
            start = end

    profile.leakage = Leakage(exact=int(exact.sum()), near=int((leaks & ~exact).sum()))
    if leaks.all():
        raise InputError(
            f"{profile.files[0].name}: all {len(train):,} training rows have the same or nearly the same "
            "source as a validation or test row, so none is left to train on.\n"
            "Give the splits different rows, and remove boilerplate that makes up most of each source."
        )
    if leaks.mean() > MUCH_LEAKAGE:
        profile.warnings.append(f"{leaks.mean():.0%} of the training rows repeat a validation or test row.")
    if shared := int(np.isin(test, validation).sum()):
        profile.warnings.append(
            f"Validation has the source of {shared:,} of the {len(test):,} test rows. Both are left as "
            "given, so test scores may be a little too high."
        )
    return leaks
