"""Translation memories. Each unit is a row, and each of its languages a column."""

import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.record import Record

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING = ("bpt", "ept", "it", "ph", "ut")  # they hold the original document's markup, and not its text
_NAME_THEM = "Name the two languages by their codes: --set data.source=CODE --set data.target=CODE."


def read(file: DataFile) -> Iterator[Record]:
    named, original = [*file.settings.sources, *file.settings.targets], ""
    numbers = count(1)
    for element in _elements(file):
        if _tag(element) == "header":
            original = element.get("srclang", "").lower()
        elif _tag(element) == "tu":
            number = next(numbers)
            variants = element.findall("{*}tuv")
            texts = {one.get(_LANGUAGE) or one.get("lang", ""): _text(one.find("{*}seg")) for one in variants}
            if not named:  # Only two languages leave no doubt.
                first = sorted(file.own_columns or texts, key=lambda code: code.lower() != original)
                clear = len(first) == 2 and first[0].lower() == original and set(texts) <= set(first)
                if not clear and (number == 1 or file.own_columns) and len(file.expected[0]) > 1:
                    raise file.error(None, f"unit {number} has {', '.join(texts)}", _NAME_THEM)
                file.own_columns = tuple(first) if clear else ()
            cells = {_column(file, code, texts, named): text for code, text in texts.items()}
            yield Record(number, ({"id": element.get("tuid")} if element.get("tuid") else {}) | cells)


def _column(file: DataFile, code: str, codes: Iterable[str], named: list[str]) -> str:
    """`en` stands for `en-GB`, unless the unit has another kind of English too."""
    language = re.split("[-_]", code)[0].lower()
    if language not in map(str.lower, named) or language in map(str.lower, codes):
        return code
    if len(kinds := [other for other in codes if re.split("[-_]", other)[0].lower() == language]) > 1:
        raise file.error(None, f"{language} could be {' or '.join(kinds)}", _NAME_THEM)
    return language


def _elements(file: DataFile) -> Iterator[Element]:
    """Each as it ends. Units are then forgotten, so that memory stays flat."""
    parser: Any = XMLPullParser(["start", "end"])
    body = Element("body")
    try:
        with file.text() as text:
            while piece := text.read(2**16):
                parser.feed(piece)
                for event, element in parser.read_events():
                    if event == "end":
                        yield element
                    elif _tag(element) == "body":
                        body = element
                body.clear()
        parser.close()
    except ParseError as error:
        raise file.error(None, f"not valid XML ({error})", "Export the memory again.") from error


def _text(element: Element | None) -> str:
    if element is None or _tag(element) in _FORMATTING:
        return ""
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


FORMATS = [(read, ".tmx")]
