"""Builds a source text from a record's cells, for training and for every way of predicting."""

import math
import re
from collections.abc import Iterable, Mapping
from string import Formatter
from typing import Any

from pydantic import BaseModel, ConfigDict

from . import log
from .errors import InputError

MAX_CELL_CHARACTERS = 10_000_000
_SPEAKER_KEYS = ("speaker", "role", "from", "author", "name")
_SPEECH_KEYS = ("content", "text", "utterance", "value", "message")


class Inputs(BaseModel):
    """The columns that make a source. Without a template, each column that has text becomes a line."""

    model_config = ConfigDict(frozen=True)

    columns: list[str]
    template: str | None = None

    @property
    def is_composed(self) -> bool:
        """Whether the source is built from several columns or a template, and is not just one column's text."""
        return len(self.columns) > 1 or self.template is not None

    def source(self, cells: Mapping[str, Any]) -> str:
        """The source text of a record. A composed source is empty if all of its columns are blank."""
        texts = {name: " ".join(texts_at(cells, name)) for name in self.columns}
        if not self.is_composed:
            return texts[self.columns[0]]

        filled = [text for text in texts.values() if text.strip()]
        if not filled or self.template is None:
            return "\n".join(filled)

        # `str.format` is avoided, because it would follow a dot into Python's attributes.
        pieces = []
        for literal, name, _, _ in Formatter().parse(self.template):
            pieces.append(literal)
            if name:
                pieces.append(texts[name])
        return "".join(pieces)


def template_columns(template: str) -> list[str]:
    """The distinct columns that a template names in braces, in order. A malformed template raises a ValueError."""
    fields = [(name, spec, conversion) for _, name, spec, conversion in Formatter().parse(template) if name is not None]
    if not fields or any(not name or spec or conversion for name, spec, conversion in fields):
        raise ValueError('name each column in braces, as in "{title}: {text}", and write a plain brace twice')
    return list(dict.fromkeys(name for name, _, _ in fields))


def records_of(data: Any) -> Iterable[Any]:
    """The rows of a pandas DataFrame or Series, a `datasets.Dataset` or any list, as plain records or values."""
    is_pandas = hasattr(data, "iloc")
    if is_pandas and data.ndim == 2:
        return _data_frame_records(data)
    if is_pandas:
        return list(data.astype(object).where(data.notna(), ""))
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError("Give a list of strings or of records, such as [text], or a DataFrame or a Dataset.")
    return data.with_format(None) if hasattr(data, "with_format") else data


def _data_frame_records(frame: Any) -> list[dict[str, Any]]:
    """A DataFrame's rows as dicts, with None for missing values. A named index counts as a column."""
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    if any(frame.index.names) and set(frame.index.names).isdisjoint(frame.columns):
        frame = frame.reset_index()
    return list(frame.astype(object).where(frame.notna(), None).rename(columns=str).to_dict("records"))


def plain_name(column: str) -> str:
    """A column's name without its case, padding or word separators."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", column).casefold()


def cell_at(value: Any, name: str) -> Any:
    """The cell with this name in a record, or None if there is none. For a list of records, a list of cells.

    Names match regardless of case and separators. A dot in the name reaches into a nested record or list of records.
    """
    if isinstance(value, list):
        return [cell_at(item, name) for item in value]
    if not isinstance(value, Mapping):
        return None
    if name in value:
        return value[name]

    keys = {plain_name(str(key)): key for key in value}  # Records from different exports differ in case.
    if plain_name(name) in keys:
        return value[keys[plain_name(name)]]
    for dot in re.finditer(r"\.", name):
        if (outer := plain_name(name[: dot.start()])) in keys:
            return cell_at(value[keys[outer]], name[dot.end() :])
    return None


def texts_at(cells: Mapping[str, Any], name: str) -> list[str]:
    """The texts in a record's cell: one for each item of a list, and one for any other cell.

    A list of dialogue turns makes a single text, with a line a turn. A cell that cannot be text raises a ValueError.
    """
    cell = cell_at(cells, name)
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    try:
        if isinstance(cell, list) and cell and all(isinstance(item, Mapping) for item in cell):
            return ["\n".join(_turn(item, name) for item in cell)]
        return [_text(item) for item in cell] if isinstance(cell, list) else [_text(cell)]
    except ValueError as error:
        raise ValueError(f"{name!r} {error}") from None


def _turn(turn: Mapping[str, Any], column: str) -> str:
    """One turn of a dialogue as "speaker: speech", or as the speech alone if no speaker is named."""
    speaker_keys = [key for key in turn if str(key).lower() in _SPEAKER_KEYS]
    speech_keys = [key for key in turn if str(key).lower() in _SPEECH_KEYS]
    if len(speech_keys) != 1:
        raise ValueError(f"holds records: name one of their fields, such as {column}.{next(iter(turn), 'text')}")

    texts = [_text(turn[key]) for key in [*speaker_keys[:1], *speech_keys]]
    return ": ".join(text for text in texts if text)


def _text(value: Any) -> str:
    """A single value as text, which is empty for None or NaN. Nested, binary or huge values raise a ValueError."""
    if isinstance(value, str):
        if len(value) > MAX_CELL_CHARACTERS:
            raise ValueError(f"has {len(value):,} characters, and the limit is {MAX_CELL_CHARACTERS:,}")
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        try:
            return _text(value.decode())
        except UnicodeDecodeError:
            raise ValueError("holds binary data, not text") from None
    if isinstance(value, dict | list | tuple):
        raise ValueError("holds nested data, not a text or a list of texts")
    return str(value)


def warn_if_composed(inputs: Inputs | None) -> None:
    """Warns that plain texts are used as they are, if the model was trained on several columns or a template."""
    if inputs and inputs.is_composed:
        form = repr(inputs.template) if inputs.template else f"{' and '.join(inputs.columns)}, each on its own line"
        log.warning(f"This model was trained on {form}. A plain text is read as it is, so write it in that form.")
