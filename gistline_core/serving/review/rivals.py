"""The summaries that a version's are compared with: another model's, or the incumbent's."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gistline_core.config import Parameters
from gistline_core.data.preprocessing import preprocessor
from gistline_core.data.readers.origin import TEACHER_SUMMARY, WRITTEN_BY, Origin
from gistline_core.data.rows import Rows, row_writer
from gistline_core.errors import InputError
from gistline_core.inference.records import texts_at
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import ModelPin
from gistline_core.models.trained_rows import unseen_rows
from gistline_core.registry.client import Registry
from gistline_core.registry.labels import sampled_rows
from gistline_core.registry.version import Version
from gistline_core.serving.review.questions import WhichIsBetter, rows_to_review
from gistline_core.tasks import TASKS

_ENOUGH_ROWS = 200  # about twice what a comparison without ties can need


def against_incumbent(registry: Registry, version: Version, column: str | None = None) -> WhichIsBetter:
    """The comparison with the summaries in a column of the test rows.

    Without `column`, those are in the column that was the training's `gate.incumbent`, or else they are the teacher's.
    """
    column = column or registry.parameters(version).get("gate", {}).get("incumbent")
    texts = {
        row.key: _cell(row.record, column) if column else _teachers_summary(row.record)
        for row in rows_to_review(registry, version)
    }
    if not (theirs := {key: text for key, text in texts.items() if text.strip()}):
        missing = f"text in a column {column!r}" if column else "summary by an incumbent or a teacher"
        raise InputError(
            f"The test rows of {version} have no {missing}.\n"
            "Name the column that has those summaries, with --set gate.incumbent=COLUMN."
        )
    return WhichIsBetter(registry, version, f"the incumbent ({column})" if column else "the LLM", theirs)


def against_stored_outputs(registry: Registry, version: Version, rival: Version) -> WhichIsBetter | None:
    """The comparison on the test rows that two versions share. None if they share too few."""
    ours = rows_to_review(registry, version)
    theirs = {row.key: row.summary for row in sampled_rows(registry, rival)}
    if sum(row.key in theirs for row in ours) < min(_ENOUGH_ROWS, len(ours) / 2):
        return None
    return WhichIsBetter(registry, version, str(rival), theirs)


def against_new_outputs(registry: Registry, version: Version, rival: ModelPin, parameters: Parameters) -> WhichIsBetter:
    """The comparison with a model that is run now, on the first rows of the sample that it was not trained on."""
    model = rival.fetch(registry)
    manifest = rival.manifest_in(model)
    if manifest.task != version.task:
        raise InputError(f"{version} is a {version.task} model, and {rival.name} a {manifest.task} model.")

    # The version may have been trained without the function that its rival needs.
    preprocess = preprocessor(parameters.data.preprocess)
    with TemporaryDirectory(prefix="gistline-") as folder:
        given = Rows(Path(folder, "given.arrow"))
        with row_writer(given) as write:
            for row in rows_to_review(registry, version):
                write({"key": row.key, "source": preprocess(row.source), "targets": []})
        first = Rows(Path(folder, "first.arrow"))
        with row_writer(first) as write:
            for unseen in islice(unseen_rows(given, model, Path(folder)), _ENOUGH_ROWS):
                write(unseen)
        predictor = load_predictor(model, manifest.with_guard(None))
        outputs = TASKS[manifest.task].predict(predictor, first, seed=0, title=rival.name)
        theirs = {key: output.text for key, output in zip(first.keys().tolist(), outputs.rows, strict=True)}

    # A folder may hold another model tomorrow.
    name = rival.name if rival.origin == "registry" else f"{rival.name} (revision {rival.revision[:8]})"
    return WhichIsBetter(registry, version, name, theirs)


def _teachers_summary(record: dict[str, Any]) -> str:
    """The teacher's summary in a stored prediction: its own column, or else a reference that it wrote. Else empty."""
    is_teachers = _cell(record, WRITTEN_BY) == Origin.TEACHER
    return _cell(record, TEACHER_SUMMARY) or (record["targets"][0] if is_teachers else "")


def _cell(record: dict[str, Any], column: str) -> str:
    """The text in a column of a stored prediction, where a name such as `prediction` has become `input_prediction`."""
    name = f"input_{column}" if f"input_{column}" in record else column
    try:
        return " ".join(texts_at(record, name))
    except ValueError as error:
        raise InputError(f"The column {error}.") from error
