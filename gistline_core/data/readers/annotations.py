"""Exports of annotation tools, in which a cancelled or rejected annotation is no target."""

from collections.abc import Iterable, Iterator
from typing import Any

from gistline_core.config import DataSettings
from gistline_core.data.readers.columns import Columns
from gistline_core.data.readers.record import Record

_TEXTS_COLUMN = "annotations.result.value.text"


def is_label_studio_export(columns: Columns) -> bool:
    """Whether the records are Label Studio's tasks."""
    return "annotations.result" in columns.cells and any(name.startswith("data.") for name in columns.cells)


def label_studio_fields(tasks: Iterable[Record]) -> list[str]:
    """The names of the form's text fields, such as `summary` and `comment`."""
    return list(dict.fromkeys(field for task in tasks for field, _ in _accepted_texts(task.cells)))


def label_studio_record(task: Record, fields: list[str]) -> Record:
    """The task with its accepted texts in a column for each field, `annotations.FIELD`.

    A form's only field can also be named by its path in the export.
    """
    texts: dict[str, list[Any]] = {f"annotations.{field}": [] for field in fields}
    for field, text in _accepted_texts(task.cells):
        texts.setdefault(f"annotations.{field}", []).append(text)
    if len(fields) == 1:
        texts[_TEXTS_COLUMN] = texts[f"annotations.{fields[0]}"]
    return task._replace(cells={name: cell for name, cell in task.cells.items() if name != "annotations"} | texts)


def label_studio_settings(settings: DataSettings, columns: Columns, fields: list[str]) -> DataSettings:
    """The settings with the task's text as the source and the form's only field as the target, unless named."""
    text_columns = [
        name for name in columns.cells if name.startswith("data.") and isinstance(columns.sample(name), str)
    ]
    if "data.text" in text_columns:
        text_columns = ["data.text"]
    defaults = {}
    if not settings.sources and len(text_columns) == 1:
        defaults["source"] = text_columns[0]
    if not settings.targets and len(fields) == 1:
        defaults["target"] = _TEXTS_COLUMN
    return settings.model_copy(update=defaults)


def is_rejected_in_prodigy(cells: dict[str, Any]) -> bool:
    """Whether the record is one of Prodigy's that its annotator rejected or ignored."""
    return "_task_hash" in cells and cells.get("answer") in ("reject", "ignore")


def _accepted_texts(task: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The field and the text of each answer in the annotations that stand."""
    for annotation in filter(_stands, _records_in(task, "annotations")):
        for result in _records_in(annotation, "result"):
            value = result.get("value")
            texts = value.get("text") if isinstance(value, dict) else None
            if isinstance(texts, list):  # A span that was highlighted has a plain text here.
                yield from ((str(result.get("from_name")), text) for text in texts)


def _stands(annotation: dict[str, Any]) -> bool:
    """Whether an annotation was neither cancelled nor rejected in its latest review."""
    if annotation.get("was_cancelled") or annotation.get("skipped") or annotation.get("last_action") == "rejected":
        return False
    reviews = sorted(_records_in(annotation, "reviews"), key=lambda review: str(review.get("created_at")))
    return not reviews or reviews[-1].get("accepted") is not False


def _records_in(record: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = record.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
