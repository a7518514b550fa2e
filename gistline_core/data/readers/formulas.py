"""Keeps a spreadsheet from running a CSV's cells as formulas, in a way that reading undoes."""

import re

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER_OR_PHONE = re.compile(r"[+-](\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?|\+[\d ()./-]+|-+")
_BULLET_OR_MENTION = re.compile(r"[+-] |@\w")
# What lets a formula act: a function's call, a link to another program, or a reference to another sheet or file.
_ACTION = re.compile(r"\w\s*[(（]|[|｜\[]|!['$\w]")


def escaped(cell: str) -> str:
    """The cell, with an apostrophe before it if it is a formula. One that looks escaped already gets another."""
    return f"'{cell}" if _is_formula(cell.lstrip("'")) else cell


def unescaped(cell: str) -> str:
    """The cell that `escaped` made this one from."""
    return cell.removeprefix("'") if _is_formula(cell.lstrip("'")) else cell


def _is_formula(cell: str) -> bool:
    """Whether the cell starts as a formula does, and is not a number, a phone number, a list's item or a mention."""
    if not _FORMULA_START.match(cell) or _NUMBER_OR_PHONE.fullmatch(cell):
        return False
    return not _BULLET_OR_MENTION.match(cell) or bool(_ACTION.search(cell))
