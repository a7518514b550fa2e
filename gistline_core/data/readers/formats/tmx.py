"""Translation memories. Each unit is a row, and each of its languages a column."""

import re
from collections.abc import Collection, Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.record import Record

_LANGUAGE_ATTRIBUTE = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING_TAGS = ("bpt", "ept", "it", "ph", "ut")  # They hold the original document's markup, and not its text.
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!(?i:utf))([\w.-]+)""")
_NEEDS_A_SPACE = re.compile(r"[\w.,:;!?)][\w(]")
_NAME_THE_LANGUAGES = "Name the two languages by their codes: --set data.source=CODE --set data.target=CODE."


def read(file: DataFile) -> Iterator[Record]:
    """A record for each unit, with its id and its text in each language."""
    named = [*file.settings.sources, *file.settings.targets]
    source_code = ""
    spellings: dict[str, str] = {}
    number = 0
    for element in _elements(file):
        if _tag(element) == "header":
            source_code = element.get("srclang", "").lower()
        elif _tag(element) == "tu":
            number += 1
            try:
                texts = _texts_by_code(element, spellings)
            except RecursionError:
                raise file.error(None, f"unit {number} is nested too deeply", "Export the memory again.") from None
            if not named:
                _settle_languages(file, number, list(texts), source_code)
            cells = {_column(file, code, texts, named): text for code, text in texts.items()}
            if unit_id := element.get("tuid"):
                cells = {"id": unit_id} | cells
            yield Record(number, cells)


def _texts_by_code(unit: Element, spellings: dict[str, str]) -> dict[str, str]:
    """A unit's text in each language. Codes have no case, so `spellings` keeps the first spelling of each."""
    texts = {}
    for variant in unit.findall("{*}tuv"):
        code = variant.get(_LANGUAGE_ATTRIBUTE) or variant.get("lang", "")
        texts[spellings.setdefault(code.lower(), code)] = _text(variant.find("{*}seg"))
    return texts


def _settle_languages(file: DataFile, number: int, codes: list[str], source_code: str) -> None:
    """Sets the file's own columns to the source language and the one other. A job with targets refuses any doubt."""
    pair = sorted(file.own_columns or codes, key=lambda code: code.lower() != source_code)
    is_clear = len(pair) == 2 and pair[0].lower() == source_code and set(codes) <= set(pair)
    needs_a_pair = len(file.expected[0]) > 1
    if not is_clear and needs_a_pair and (number == 1 or file.own_columns):
        problem = f"unit {number} has {', '.join(codes)}, so it is unclear which two languages to use"
        raise file.error(None, problem, _NAME_THE_LANGUAGES)
    file.own_columns = tuple(pair) if is_clear else ()


def _column(file: DataFile, code: str, codes: Collection[str], named: list[str]) -> str:
    """The column for one of a unit's codes: `en` for `en-GB` where the user named `en`, else the code itself."""
    language = _language(code)
    if language not in map(str.lower, named) or language in map(str.lower, codes):
        return code
    same_language = [other for other in codes if _language(other) == language]
    if len(same_language) > 1:
        raise file.error(None, f"{language} could be {' or '.join(same_language)}", _NAME_THE_LANGUAGES)
    return language


def _language(code: str) -> str:
    """The code without its region, in lower case."""
    return re.split("[-_]", code)[0].lower()


def _elements(file: DataFile) -> Iterator[Element]:
    """Each XML element, when it ends. Units are then forgotten, so that memory stays flat."""
    declared = _DECLARED_ENCODING.match(file.head())
    if declared and not file.settings.encoding:
        file.settings = file.settings.model_copy(update={"encoding": declared[1].decode()})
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
    """An element's text with its children's, without inline markup. A line break or a placeholder parts words."""
    if element is None or _tag(element) in _FORMATTING_TAGS:
        return ""
    pieces = [element.text] if element.text else []
    after_gap = False
    for child in element:
        after_gap |= _tag(child) == "ph" or child.get("type") == "lb"
        if text := _text(child) + (child.tail or ""):
            if after_gap and pieces and _NEEDS_A_SPACE.fullmatch(pieces[-1][-1] + text[0]):
                pieces.append(" ")
            pieces.append(text)
            after_gap = False
    return "".join(pieces)


def _tag(element: Element) -> str:
    """An element's tag without its namespace."""
    return element.tag.rpartition("}")[2]


FORMATS = [(read, ".tmx")]
