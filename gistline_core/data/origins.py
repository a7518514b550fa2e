"""Keeps a teacher's text from passing for a person's reference: where people wrote any, only theirs are held out."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gistline_core.config import SPLITS, DataSettings
from gistline_core.data.profile import Profile
from gistline_core.data.readers import Row
from gistline_core.data.readers.origin import COMPLETION_TOKENS, PROMPT_TOKENS, SECONDS, TEACHER_SUMMARY, Origin
from gistline_core.data.rows import Splits, columns_of
from gistline_core.data.source_hashes import source_key
from gistline_core.data.splitting import (
    FEW_REFERENCES,
    HELD_OUT,
    KEY_RANGE,
    has_origin,
    has_targets,
    is_added,
    split_for,
    write_splits,
)
from gistline_core.errors import plural
from gistline_core.inference.records import cell_at

FEWEST_REFERENCES, ENOUGH_TESTED = 10, 30
"""Test takes half of a few references, within these bounds. The gate decides nothing on fewer than the first."""

Names = NDArray[Any]
"""A name for each row, such as its split."""


def placed_by_origin(staged: Splits, settings: DataSettings, profile: Profile, folder: Path) -> Splits:
    """The staged splits with each row where its origin allows. Changed splits are written into the folder.

    A teacher's row gives way to a better one of the same source. A person's row that is held out then has the
    teacher's text in a column. The rows that `data.corrections` adds have no say in this.
    """
    if not any((has_origin(staged[split], Origin.TEACHER) & ~is_added(staged[split])).any() for split in SPLITS):
        return staged
    parts = [staged[split] for split in SPLITS]
    keys = np.concatenate([rows.keys() for rows in parts])
    origins = np.concatenate([rows.column("origin").to_numpy() for rows in parts])
    labelled = np.concatenate([has_targets(rows) for rows in parts])
    splits = np.repeat(np.array(SPLITS, object), [len(rows) for rows in parts])

    by_teacher = origins == Origin.TEACHER.value
    is_spare = (by_teacher & np.isin(keys, keys[~by_teacher])) | (~labelled & np.isin(keys, keys[labelled]))
    kept = ~is_spare
    was_tested = splits == "test"
    splits[kept] = _splits_by_origin(splits[kept], keys[kept], origins[kept], profile.hashed_splits, settings)
    _report(was_tested[kept], splits[kept] == "test", origins[kept], profile)

    keys_held_out = set(keys[kept & (splits != "train")].tolist())
    teacher_cells = {}
    for row in compress(chain(*parts), is_spare):
        profile.leave_out("another row has a summary of the same source", row["file"], row["line"])
        if row["targets"] and row["key"] in keys_held_out:
            taken = {name: cell_at(columns_of(row), name) for name in (PROMPT_TOKENS, COMPLETION_TOKENS, SECONDS)}
            teacher_cells[row["key"]] = {TEACHER_SUMMARY: row["targets"][0], **taken}

    def placed() -> Iterator[tuple[str, dict[str, Any]]]:
        """Each row that is kept, with its split."""
        for split, row in compress(zip(splits, chain(*parts), strict=True), kept):
            if row["origin"] == Origin.DATA and row["key"] in teacher_cells:
                row["columns"] = json.dumps(columns_of(row) | teacher_cells[row["key"]])
            yield split, row

    return write_splits(placed(), folder)


def held_out_keys(rows: Iterable[tuple[str, Row]], hashed: Sequence[str], settings: DataSettings) -> set[int]:
    """The keys of those rows that a training would hold out. Each row comes with the split that it was given."""
    placed = [(given, source_key(row.source), row.origin.value) for given, row in rows]
    usual = np.array([split_for(given, key, hashed, settings) for given, key, _ in placed], object)
    keys = np.array([key for _, key, _ in placed], np.uint64)
    splits = _splits_by_origin(usual, keys, np.array([origin for _, _, origin in placed]), hashed, settings)
    return set(keys[splits != "train"].tolist())


def _splits_by_origin(
    usual: Names, keys: NDArray[np.uint64], origins: Names, hashed: Collection[str], settings: DataSettings
) -> Names:
    """Each row's split, given the `usual` one that ignores origins. `hashed` names the splits that were not given."""
    splits = usual.copy()
    by_people, by_teacher = origins == Origin.DATA.value, origins == Origin.TEACHER.value
    if not by_teacher.any():
        return splits

    if "test" in hashed or not (by_people & (splits == "test")).any():
        if len(np.unique(keys[by_people])) < FEWEST_REFERENCES:
            if "test" in hashed:
                splits[_fewest_to_test(keys, by_teacher & (splits != "validation"))] = "test"
            for split in hashed:
                if (by_teacher & (splits == split)).any():
                    splits[by_people & (splits == split)] = "train"
            return splits
        # A validation split that was given stays whole, unless the references are nowhere else.
        elsewhere = by_people & (splits != "validation")
        spares_validation = "validation" not in hashed and len(np.unique(keys[elsewhere])) >= FEWEST_REFERENCES
        candidates = elsewhere if spares_validation else by_people
        splits[candidates & _is_tested(keys, candidates, by_people.sum() <= FEW_REFERENCES, settings)] = "test"

    for split in HELD_OUT:
        if (by_people & (splits == split)).any():
            splits[by_teacher & (splits == split)] = "train"
    return splits


def _fewest_to_test(keys: NDArray[np.uint64], candidates: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows of the lowest keys, as many as the gate needs. None if that would be over a third of the candidates."""
    sources = np.unique(keys[candidates])
    if len(sources) < 3 * FEWEST_REFERENCES:
        return np.zeros_like(candidates)
    is_low: NDArray[np.bool_] = keys <= sources[FEWEST_REFERENCES - 1]
    return candidates & is_low


def _is_tested(
    keys: NDArray[np.uint64], candidates: NDArray[np.bool_], are_few: bool, settings: DataSettings
) -> NDArray[np.bool_]:
    """For each key, whether it is low enough for test: in its usual share, or among the lowest of a few candidates."""
    is_tested = keys < settings.test_share * KEY_RANGE
    if are_few:
        sources = np.unique(keys[candidates])
        is_tested |= keys <= sources[np.clip(len(sources) // 2, FEWEST_REFERENCES, ENOUGH_TESTED) - 1]
    return is_tested


def _report(was_tested: NDArray[np.bool_], is_tested: NDArray[np.bool_], origins: Names, profile: Profile) -> None:
    """Warns where the test rows are not what the user may expect."""
    by_people, by_teacher = origins == Origin.DATA.value, origins == Origin.TEACHER.value
    if by_people.any() and (by_teacher & is_tested).any():
        profile.warnings.append(
            f"People wrote the summaries of only {plural(int(by_people.sum()), 'row')}, so the model is tested against "
            f"the teacher's summaries. To test against people's, add at least {FEWEST_REFERENCES} of theirs to the "
            "data, or give some as data.test."
        )
    elif "test" not in profile.hashed_splits and (moved := int((was_tested & ~is_tested).sum())):
        profile.warnings.append(
            f"Only people's summaries are tested against. That leaves out {moved:,} of the "
            f"{plural(int(was_tested.sum()), 'given test row')}. "
            f"The test split now has {plural(int(is_tested.sum()), 'row')}."
        )
