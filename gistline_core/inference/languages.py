"""Recognises a language from a column's name."""

import re
from typing import Any


def language_of(column: str) -> Any:
    """pycountry's entry for the language that a column's name gives, or None if it gives none.

    The name may be like `de`, `deu`, `de_DE`, `translation.de` or `German`.
    """
    from pycountry import languages

    code = re.split("[-_]", column.strip().rpartition(".")[2])[0].lower()
    return languages.get(alpha_2=code) or languages.get(alpha_3=code) or languages.get(name=code)
