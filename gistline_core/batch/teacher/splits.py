"""A teacher's labels for the splits of a training, in which some rows have no targets yet."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gistline_core.batch.teacher.labelling import Label
from gistline_core.batch.teacher.pins import TASK, TeacherPin, pin_teacher
from gistline_core.batch.teacher.teachers import open_teacher
from gistline_core.batch.teacher.usage import Estimate
from gistline_core.config import SPLITS, Parameters
from gistline_core.data.profile import Profile
from gistline_core.data.readers import Origin
from gistline_core.data.readers.origin import LEFT_OUT, TEACHER_SUMMARY, WRITTEN_BY
from gistline_core.data.rows import (
    REFERENCES,
    WITH_COLUMNS,
    WITH_COLUMNS_SUFFIX,
    Rows,
    Splits,
    columns_of,
    row_writer,
)
from gistline_core.data.source_hashes import source_key
from gistline_core.data.splitting import HELD_OUT
from gistline_core.data.teaching import DOUBTFUL, Teaching
from gistline_core.errors import InputError, plural
from gistline_core.models.pins import RegisteredModels
from gistline_core.scoring.baselines import has_teachers_text
from gistline_core.tasks import TASKS

_STAND_IN_WORDS = 50


def unlabelled_sources(splits: Splits) -> Iterator[str]:
    """The source of each row that has no targets."""
    return (row["source"] for split in SPLITS for row in splits[split] if not row["targets"])


def compared_sources(splits: Splits, pin: TeacherPin) -> list[str]:
    """The sources of the test rows that have a person's summary, and are to get the teacher's beside it."""
    return [row["source"] for row in splits.with_columns("test") if pin.writes_test_rows and _lacks_teachers_text(row)]


def write_labels(labels: Mapping[str, Label], path: Path) -> Rows:
    """The labels as a file of rows. A text that was left out has no targets, and the reason in a column."""
    rows = Rows(path)
    with row_writer(rows, WITH_COLUMNS) as write:
        for source, label in labels.items():
            targets, cells = ([], {LEFT_OUT: label.left_out}) if label.left_out else ([label.summary], label.cells)
            write({"key": source_key(source), "source": source, "targets": targets, "columns": json.dumps(cells)})
    return rows


def plan_labels(
    splits: Splits, profile: Profile, parameters: Parameters, registry: RegisteredModels, folder: Path
) -> tuple[Splits, Profile, Estimate]:
    """Splits and a profile to plan a training by, and an estimate of what their labels take. Nothing is sent.

    The opening of each text stands in for its label.
    """
    pin = pin_teacher(parameters, registry, profile.prompt, dry_run=True)
    teacher = open_teacher(pin, splits[REFERENCES].pairs(), registry, dry_run=True)
    compared = compared_sources(splits, pin)
    estimate = Estimate.before(unlabelled_sources(splits), teacher, pin, parameters.cost, compared)

    stand_ins = {source: Label(_opening(source)) for source in (*unlabelled_sources(splits), *compared)}
    splits, profile = with_labels(splits, profile, write_labels(stand_ins, folder / "labels.arrow"), pin.name, folder)
    profile.teaching = None
    profile.lengths.pop("target")
    return splits, profile, estimate


def with_labels(splits: Splits, profile: Profile, labels: Rows, teacher: str, folder: Path) -> tuple[Splits, Profile]:
    """The splits with their labels, written into the folder without the rows that got none, and their profile.

    Raises InputError if no row of a split remains.
    """
    by_source = {row["source"]: (row["targets"], columns_of(row)) for row in labels}
    labelled, profile = Splits(folder), profile.model_copy(deep=True)
    for name in (*SPLITS, *(split + WITH_COLUMNS_SUFFIX for split in HELD_OUT)):
        with row_writer(labelled[name], splits[name].table().schema) as write:
            for row in splits[name]:
                if not row["targets"]:
                    targets, cells = by_source[row["source"]]
                    row |= {"targets": targets, "columns": json.dumps(columns_of(row) | cells)}
                elif name == "test" + WITH_COLUMNS_SUFFIX and row["source"] in by_source and _lacks_teachers_text(row):
                    row |= {"columns": json.dumps(columns_of(row) | _as_incumbent(*by_source[row["source"]]))}
                if row["targets"]:
                    write(row)

    profile.teaching = Teaching.of(teacher, (by_source[one][1].get(LEFT_OUT) for one in unlabelled_sources(splits)))
    left_out = profile.teaching.left_out
    if left_out:
        profile.origins[Origin.TEACHER] -= sum(left_out.values())
    profile.rows = {split: len(labelled[split]) for split in SPLITS}
    if empty := [split for split, count in profile.rows.items() if not count]:
        fix = "Keep doubtful answers with --set teacher.keep_doubtful=true" if DOUBTFUL in left_out else "Add texts"
        raise InputError(f"No {empty[0]} row has a label: {profile.teaching}.\n{fix}, or try another teacher.")
    profile.warnings += profile.teaching.warnings()
    tested = labelled.with_columns("test")
    if missing := sum(row["source"] in by_source and _lacks_teachers_text(row) for row in tested):
        profile.warnings.append(
            f"The teacher gave no summary for {plural(missing, 'test row')}, "
            "so the model is compared with the teacher on the other rows."
        )
    profile.describe(labelled, TASKS[TASK].columns)
    return labelled, profile


def _lacks_teachers_text(row: dict[str, Any]) -> bool:
    """Whether a held-out row has a person's summary, and none by a teacher."""
    return bool(row["targets"]) and not has_teachers_text(columns_of(row))


def _as_incumbent(targets: list[str], cells: dict[str, Any]) -> dict[str, Any]:
    """A label as the cells that stand beside a person's summary. There are none for one that was left out."""
    if not targets:
        return {}
    return {TEACHER_SUMMARY: targets[0]} | {name: cell for name, cell in cells.items() if name != WRITTEN_BY}


def _opening(source: str) -> str:
    """The first third of a text, up to the length of a usual summary."""
    words = source.split()
    return " ".join(words[: min(1 + len(words) // 3, _STAND_IN_WORDS)])
