"""Steps through JSON of any size. The standard parser reads one value at a time from a sliding buffer.

`json.loads` needs the whole file in memory, and ijson respells numbers (1e3 as 1E+3) and refuses pandas' NaN.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.limits import MAX_NESTING, MAX_ROW_CHARACTERS
from gistline_core.data.readers.record import WrittenFloat
from gistline_core.errors import InputError

BUFFER_CHARACTERS = 2**20
LONGEST_TOKEN = 16  # A value or an error this near the end of the buffer may only be cut off.
SPACE = re.compile(r"[ \t\r\n\ufeff]*")  # Files that were joined keep their byte-order marks.


class Cursor:
    def __init__(self, file: DataFile, text: TextIO) -> None:
        self.file, self.line = file, 1
        self._text, self._buffer, self._position = text, "", 0
        self._decoder = json.JSONDecoder(parse_float=WrittenFloat, object_pairs_hook=_without_repeats)

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while True:
            space = SPACE.match(self._buffer, self._position)
            self._advance(space.end() if space else self._position)
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or self._near_end(error.pos)
                if cut_off and self._read_more():
                    continue
                raise self._invalid(error.msg.removesuffix(" at").removesuffix(" starting"), error) from error
            except RecursionError:
                raise self._too_deep() from None
            except ValueError as error:
                raise self._invalid(str(error)) from error
            if self._near_end(end) and self._read_more():
                continue
            if _is_deeper(value, MAX_NESTING):
                raise self._too_deep()
            self._advance(end)
            return value

    def items(self) -> Iterator[None]:
        """Stops before each item of a list, which the caller then reads."""
        return self._entries("[", "]")

    def members(self) -> Iterator[str]:
        """Gives each key of an object and stops before its value, which the caller then reads."""
        for _ in self._entries("{", "}"):
            if self.peek() != '"':
                raise self._invalid("Expecting a key in double quotes")
            key = self.value()
            self._take(":")
            yield key

    def skip(self, mark: str) -> bool:
        found = self.peek() == mark
        self._position += found
        return found

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, mark: str) -> None:
        if not self.skip(mark):
            raise self._invalid(f"Expecting {mark!r}" if self.peek() else "The file ends too early")

    def _advance(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _near_end(self, position: int) -> bool:
        return position > len(self._buffer) - LONGEST_TOKEN

    def _read_more(self) -> bool:
        unread = len(self._buffer) - self._position
        if unread > MAX_ROW_CHARACTERS:
            raise self.file.row_too_long(self.line)
        more = self._text.read(min(max(BUFFER_CHARACTERS, unread), MAX_ROW_CHARACTERS + 1 - unread))
        if more:
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)

    def _invalid(self, cause: str, error: json.JSONDecodeError | None = None) -> InputError:
        if error:
            line = self.line + self._buffer.count("\n", self._position, error.pos)
            near = self._buffer[max(self._position, error.pos - 20) : error.pos + 20]
            cause += f" near {near!r}" + (f" on line {line}" if line != self.line else "")
        fix = "JSON has double quotes around texts, \\n for a line break, and no comments or ``` fences."
        return self.file.error(self.line, f"not valid JSON. {cause}", fix)

    def _too_deep(self) -> InputError:
        problem = f"the JSON is nested deeper than the limit of {MAX_NESTING} levels"
        return self.file.error(self.line, problem, "Flatten the record.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"The key {key!r} appears twice in one object")
    return record


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items if not isinstance(item, str))
