"""Writes a stored file again without its traces. There is an eraser for each format."""

import html
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from gistline_core.data.rows import Rows, columns_of, row_writer
from gistline_core.registry.forgetting.traces import StoredRow, Traces

FORGOTTEN = "[forgotten]"
"""What stands in the place of a removed text."""

Eraser = Callable[[Path, Path, Traces], bool]
"""Copies the first file to the second without its traces, and returns whether it had any."""

_KEYWORD_OR_PATH = re.compile(r"[a-z0-9_]+|(/|\w+://)\S*")
_JSON_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\[nrt]")
_INLINE_TAG = re.compile(r"</?(?:mark|span|label|input)\b[^>]*>")
_MARKUP_OR_TEXT = re.compile(r"<(?:style|script)\b.*?</(?:style|script)>|<[^>]*>|(?P<text>[^<]+)", re.DOTALL)


def rows_in(path: Path) -> Iterator[StoredRow]:
    """Yields the whole rows in a file of rows, of predictions or of a server's records. Any other file has none."""
    if _is_rows_file(path):
        yield from map(_with_plain_cells, Rows(path))
    elif path.suffix == ".jsonl":
        with path.open("rb") as file:
            yield from filter(_is_row, map(_parsed, file))


def eraser_for(path: Path) -> Eraser | None:
    """The eraser for a file's format, or None for a format in which gistline keeps no texts."""
    return _erase_rows if _is_rows_file(path) else _ERASERS.get(path.suffix)


def erased_document(value: Any, traces: Traces) -> Any:
    """A JSON value without the rows that hold a trace, and with `FORGOTTEN` for any other text that does.

    Keywords and paths stay, or forgetting a Mr Champion would make the record of a verdict unreadable.
    """
    if isinstance(value, list):
        return [erased_document(item, traces) for item in value if not (_is_row(item) and traces.cover(item))]
    if isinstance(value, dict):
        return {erased_document(key, traces): erased_document(item, traces) for key, item in value.items()}
    if not isinstance(value, str) or (_KEYWORD_OR_PATH.fullmatch(value) and value not in traces.cells):
        return value
    return FORGOTTEN if traces.found_in(value) else value


def unescaped(text: str) -> str:
    """A text that may quote JSON, with each escape replaced by the character that it stands for."""
    characters = _JSON_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)
    return characters.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins the halves of an emoji


def texts_of_page(markup: str) -> list[str]:
    """The texts in some HTML, each joined across the tags that mark its sentences and passages."""
    parts = _MARKUP_OR_TEXT.finditer(_INLINE_TAG.sub("", markup))
    return [html.unescape(part["text"]) for part in parts if part["text"]]


def _erase_rows(path: Path, copy: Path, traces: Traces) -> bool:
    """The eraser for an Arrow file of rows."""
    found = False
    with row_writer(Rows(copy), Rows(path).table().schema) as write:
        for row in Rows(path):
            if traces.cover(_with_plain_cells(row)):
                found = True
            else:
                write(row)
    return found


def _erase_json_lines(path: Path, copy: Path, traces: Traces) -> bool:
    """The eraser for predictions and a server's records. A line with no trace keeps its bytes."""
    found = False
    with path.open("rb") as lines, copy.open("wb") as output:
        for line in lines:
            value = _parsed(line)
            if not _is_row(value):
                is_dropped = traces.found_in(unescaped(line.decode(errors="replace")))
                found |= is_dropped
                output.write(b"" if is_dropped else line)
            elif traces.cover(value):
                found = True
            elif traces.forgotten.found_in(str(value.get("text", ""))):  # the answer that a correction replaced
                found = True
                output.write(json.dumps(value | {"text": FORGOTTEN}).encode() + b"\n")
            else:
                output.write(line)
    return found


def _erase_json(path: Path, copy: Path, traces: Traces) -> bool:
    """The eraser for a JSON document."""
    document = _parsed(path.read_bytes())
    erased = erased_document(document, traces)
    copy.write_text(json.dumps(erased, indent=2))
    return json.dumps(erased) != json.dumps(document)  # as texts, since NaN differs from itself


def _erase_page(path: Path, copy: Path, traces: Traces) -> bool:
    """The eraser for a report, in which each row is an `<article>`."""

    def without_row(article: re.Match[str]) -> str:
        return "" if any(map(traces.found_in, texts_of_page(article[0]))) else article[0]

    def without_text(part: re.Match[str]) -> str:
        return FORGOTTEN if part["text"] and traces.forgotten.found_in(html.unescape(part["text"])) else part[0]

    page = path.read_text(encoding="utf-8")
    erased = _MARKUP_OR_TEXT.sub(without_text, re.sub(r"(?s)<article\b.*?</article>", without_row, page))
    copy.write_text(erased, encoding="utf-8")
    return erased != page


def _erase_lines(path: Path, copy: Path, traces: Traces) -> bool:
    """The eraser for a model card."""
    lines = path.read_text(encoding="utf-8").split("\n")
    erased = [FORGOTTEN if traces.found_in(line) else line for line in lines]
    copy.write_text("\n".join(erased), encoding="utf-8")
    return erased != lines


def _erase_log(path: Path, copy: Path, traces: Traces) -> bool:
    """The eraser for a log. It empties one that has a trace, since a quoted row may run over any number of lines."""
    log = path.read_bytes()
    found = traces.found_in(unescaped(log.decode(errors="replace")))
    copy.write_bytes(f"{FORGOTTEN}\n".encode() if found else log)
    return found


_ERASERS: dict[str, Eraser] = {
    ".jsonl": _erase_json_lines,
    ".json": _erase_json,
    ".html": _erase_page,
    ".md": _erase_lines,
    ".log": _erase_log,
    ".progress": _erase_log,
}


def _is_rows_file(path: Path) -> bool:
    """Whether a file is Arrow with a column of sources, unlike one of tokens or of statistics."""
    if path.suffix != ".arrow":
        return False
    try:
        with pa.OSFile(str(path)) as file:
            return "source" in pa.ipc.open_file(file).schema.names
    except pa.ArrowInvalid:  # a damaged file cannot be edited; the last search names it if it holds the text
        return False


def _with_plain_cells(row: dict[str, Any]) -> StoredRow:
    """A row of an Arrow file, with its other columns parsed and without its key."""
    return {"source": row["source"], "targets": row["targets"], "columns": columns_of(row)}


def _is_row(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("source"), str)


def _parsed(content: bytes) -> Any:
    """The value of some JSON, or None if a kill has cut it short."""
    try:
        return json.loads(content)
    except ValueError:
        return None
