"""What a translation must copy from its source: placeholders, markup, addresses and long numbers."""

import re
from collections import Counter
from collections.abc import Callable, Collection

_CODE = re.compile(
    r"""
      (?<!\d) % (?: \(\w+\) | \d+\$ )? [-+0]? \d{0,2} (?:\.\d{1,2})? l{0,2} [sdifxu@] (?![a-z]{2})   # %s, %(name)s
    | (?<!\w) % (?: \d{1,2}(?!\d) | \w{2,40}% )                                # %1, %NAME%
    | [$%]? \{\{? [^{}]{0,60} \}\}?                                            # {name}, {{ name }}, ${name}
    | \$ [A-Za-z_]\w*                                                          # $name
    | </? [A-Za-z] [\w:-]{0,40} (?: \s [^<>=]{1,60} = [^<>]{0,300} )? \s? /? > # <b>, <a href="…">
    | ` [^`\n]{1,200} `
    | \b (?: https?:// | www\. ) [^\s<>"]* [\w/]
    | (?<![\w.+-]) [\w.+-]+ @ [\w-]+ (?: \.[\w-]+ )+
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"(?<![\w+])\+?\d+(?:(?:[.,/-]| ?\(|\)? |\)|\u00a0|\u202f)\d+)*")
_YEAR = re.compile(r"(?:1\d|20)\d\d")
_LONG_NUMBER = 4
"""In digits. A translator may rightly write a shorter number, or a year, in words."""


def literal_spans(text: str, symbols: Collection[str] = ()) -> list[tuple[int, int]]:
    """The start and end of each literal in the text, in order. Each of the characters in `symbols` is one too."""
    spans = [code.span() for code in _CODE.finditer(text)]
    rest = _CODE.sub(lambda code: "\0" * len(code[0]), text)
    for number in _NUMBER.finditer(rest):
        if len(_digits(number[0])) >= _LONG_NUMBER and not _is_date(number[0]):
            spans.append(number.span())
    spans += [(index, index + 1) for index, character in enumerate(rest) if character in symbols]
    return sorted(spans)


def lost_literals(translation: str, source: str, symbols: Collection[str]) -> set[str]:
    """The source's literals that the translation lacks. A number may change its notation: 1,250 is 1.250."""
    digits = _digits(translation)
    lost = set()
    for literal, count in Counter(source[start:end] for start, end in literal_spans(source, symbols)).items():
        is_kept = _digits(literal) in digits if _NUMBER.fullmatch(literal) else translation.count(literal) >= count
        if not is_kept:
            lost.add(literal)
    return lost


def outside_literals(text: str, change: Callable[[str], str]) -> str:
    """The text with `change` applied to each stretch that is not a literal."""
    pieces = []
    position = 0
    for start, end in literal_spans(text):
        pieces += [change(text[position:start]), text[start:end]]
        position = end
    return "".join(pieces) + change(text[position:])


class Masking:
    """Short markers in place of literals, such as "[1]", which a model copies where it would translate the literal."""

    def __init__(self, form: str, symbols: Collection[str], lost: Collection[str]) -> None:
        self._form = form
        self._marker = re.compile(r"\d+".join(map(re.escape, form.split("{}"))))
        self._symbols = symbols
        self._lost = lost
        self._literals: dict[str, str] = {}
        self._is_ambiguous = False

    def mask(self, text: str) -> str:
        """The text with a new marker for each literal. A number that was not lost stays, to get its new notation."""
        self._is_ambiguous |= bool(self._marker.search(text))
        pieces = []
        position = 0
        for start, end in literal_spans(text, self._symbols):
            literal = text[start:end]
            if literal in self._lost or not _NUMBER.fullmatch(literal):
                marker = self._form.format(len(self._literals) + 1)
                self._literals[marker] = literal
                pieces += [text[position:start], marker]
                position = end
        return "".join(pieces) + text[position:]

    def unmask(self, text: str) -> str | None:
        """The text with the literals back in place of their markers.

        None unless it has each marker exactly once, and the masked text had nothing else that looks like a marker.
        """
        if self._is_ambiguous or sorted(self._marker.findall(text)) != sorted(self._literals):
            return None
        return self._marker.sub(lambda found: self._literals[found[0]], text)


def _is_date(number: str) -> bool:
    """Whether the number is a year, a range of years or a date, which each language writes in its own order."""
    groups = re.findall(r"\d+", number)
    has_year = any(map(_YEAR.fullmatch, groups))
    return has_year and len(groups) <= 3 and all(len(group) <= 2 or _YEAR.fullmatch(group) for group in groups)


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)
