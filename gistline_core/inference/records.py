"""From a record's cells to a text. Training and every way of predicting build the source here."""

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
    """The columns that make a source. Without a template, each that has text is a line."""

    model_config = ConfigDict(frozen=True)

    columns: list[str]
    template: str | None = None

    @property
    def is_composed(self) -> bool:
        return len(self.columns) > 1 or self.template is not None

    def source(self, cells: Mapping[str, Any]) -> str:
        texts = {name: " ".join(texts_at(cells, name)) for name in self.columns}
        if not self.is_composed:
            return texts[self.columns[0]]
        filled = [text for text in texts.values() if text.strip()]
        if not filled or self.template is None:
            return "\n".join(filled)
        # Not `format`, which would follow a dot into Python's attributes.
        return "".join(words + (texts[name] if name else "") for words, name, *_ in Formatter().parse(self.template))


def template_columns(template: str) -> list[str]:
    fields = [field for _, *field in Formatter().parse(template) if field[0] is not None]
    if not fields or any(not name or form or conversion for name, form, conversion in fields):
        raise ValueError('name each column in braces, as in "{title}: {text}", and write a plain brace twice')
    return list(dict.fromkeys(str(name) for name, *_ in fields))


def records_of(data: Any) -> Iterable[Any]:
    """The rows of a pandas DataFrame or Series, a `datasets.Dataset`, or any list."""
    if hasattr(data, "iloc") and data.ndim == 2:
        if data.columns.has_duplicates:
            raise InputError(f"Two columns are named {data.columns[data.columns.duplicated()][0]!r}. Rename one.")
        table = data.reset_index() if any(data.index.names) and not set(data.index.names) & set(data) else data
        return list(table.astype(object).where(table.notna(), None).rename(columns=str).to_dict("records"))
    if hasattr(data, "iloc"):
        return list(data.astype(object).where(data.notna(), ""))
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError("Give a list of strings or of records, such as [text], or a DataFrame or a Dataset.")
    return data.with_format(None) if hasattr(data, "with_format") else data


def plain_name(column: str) -> str:
    """A column's name without its case, padding or word separators."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", column).casefold()


def cell_at(value: Any, name: str) -> Any:
    """A dot reaches into a mapping, or into each record of a list."""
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
    """One text for each item of a list, and one for any other cell. A ValueError says what else it holds."""
    cell = cell_at(cells, name)
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    try:
        if isinstance(cell, list) and cell and all(isinstance(item, Mapping) for item in cell):
            return ["\n".join(_turn(item, name) for item in cell)]
        return [_text(item) for item in cell] if isinstance(cell, list) else [_text(cell)]
    except ValueError as error:
        raise ValueError(f"{name!r} {error}") from None


def _turn(turn: Mapping[str, Any], column: str) -> str:
    speaker, speech = ([key for key in turn if str(key).lower() in keys] for keys in (_SPEAKER_KEYS, _SPEECH_KEYS))
    if len(speech) != 1:
        raise ValueError(f"holds records: name one of their fields, such as {column}.{next(iter(turn), 'text')}")
    return ": ".join(filter(None, (_text(turn[key]) for key in [*speaker[:1], *speech])))


def _text(value: Any) -> str:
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
    if inputs and inputs.is_composed:
        form = repr(inputs.template) if inputs.template else f"{' and '.join(inputs.columns)}, on a line each"
        log.warning(f"This model was trained on {form}. A plain text is taken to be in that form already.")
