"""Keeps the held-out splits independent: of the corrections, which are trained on, and of each other."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.leakage import Sources, log_duplicates
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Splits
from gistline_core.data.splitting import HELD_OUT, hashes_to_validation, is_added, is_correction, write_splits
from gistline_core.errors import InputError, plural, with_outline

Mask = NDArray[np.bool_]


def separated(staged: Splits, settings: DataSettings, profile: Profile, folder: Path) -> Splits:
    """The staged splits, with no corrected source among the held-out rows and no test source in validation.

    Where no validation row is left, some are taken from the training rows. Changed splits are written into the folder.
    """
    corrected = Sources.corrected_in(*(staged[split] for split in SPLITS))
    to_train = {split: corrected.copies_in(staged[split]) for split in HELD_OUT}
    _report_corrected(to_train, profile)

    tested = Sources.of(staged["test"])
    repeats_test = tested.copies_in(staged["validation"]) & ~to_train["validation"]
    log_duplicates(staged["validation"], repeats_test, staged["test"].keys(), "a test row", profile)

    to_validation = np.zeros(len(staged["train"]), dtype=bool)
    if (to_train["validation"] | repeats_test).all():
        train = staged["train"]
        eligible = ~(is_correction(train) | is_added(train) | corrected.copies_in(train) | tested.copies_in(train))
        to_validation = _new_validation(train.keys(), eligible, settings, profile)

    def placed() -> Iterator[tuple[str, dict[str, Any]]]:
        """Each row that is kept, with its final split."""
        for row, moves in zip(staged["train"], to_validation, strict=True):
            yield ("validation" if moves else "train"), row
        for row, moves, is_dropped in zip(staged["validation"], to_train["validation"], repeats_test, strict=True):
            if not is_dropped:
                yield ("train" if moves else "validation"), row
        for row, moves in zip(staged["test"], to_train["test"], strict=True):
            yield ("train" if moves else "test"), row

    changes = (*to_train.values(), repeats_test, to_validation)
    return write_splits(placed(), folder) if any(mask.any() for mask in changes) else staged


def _report_corrected(to_train: dict[str, Mask], profile: Profile) -> None:
    """Warns of the held-out rows that corrections move to training. Raises InputError if no test row would remain."""
    if to_train["test"].any() and to_train["test"].all():
        cause = "Every test row has been corrected. Corrections are trained on, so no row is left to test with."
        fix = "Give rows that nobody has corrected with --set data.test=FILE, or mend the targets in the data itself."
        raise with_outline(InputError(f"{cause}\n{fix}"), cause)
    for split, moves in to_train.items():
        if moves.any():
            profile.warnings.append(
                f"Corrections take {moves.sum():,} of the {plural(len(moves), f'{split} row')} into training: "
                "their sources are the same as a corrected one, or nearly the same."
            )


def _new_validation(keys: NDArray[np.uint64], eligible: Mask, settings: DataSettings, profile: Profile) -> Mask:
    """For each training row, whether it is held out for a validation split that has no row.

    Of the eligible rows, these are the ones that hash to validation, or else those of one source.
    """
    sources = np.unique(keys[eligible])
    if len(sources) < 2:
        cause = (
            "Validation needs a row that is neither a test row nor corrected. "
            "If such a row is taken from the training data, none is left to train on."
        )
        raise with_outline(InputError(f"{cause}\nAdd rows, or give others with --set data.validation=FILE."), cause)

    hashed = [key for key in sources[1:].tolist() if hashes_to_validation(key, settings)]
    if hashed:
        profile.warnings.append(
            "Every validation row is a test row or has been corrected, so validation is held out from the training "
            "data by a hash of the source."
        )
    else:
        profile.warnings.append(
            "Validation has only one text, which was taken from the training data. "
            "To give it more, use --set data.validation=FILE."
        )
    return eligible & np.isin(keys, np.array(hashed, np.uint64) if hashed else sources[-1:])
