"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from typing import Any

from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats.header import HEAD_ROWS, Header, expected_header, trimmed
from gistline_core.data.readers.limits import check_expansion
from gistline_core.data.readers.record import Record
from gistline_core.errors import InputError

# Excel writes control characters as _xHHHH_, and a pasted line break as _x000D_ with or without \n.
ESCAPED_LINE_BREAK = re.compile(r"_x000D_\n?", re.IGNORECASE)
ESCAPED_CHARACTER = re.compile(r"_x(00[01][0-9A-Fa-f]|005F)_")


def read(file: DataFile) -> Iterator[Record]:
    """The records of one sheet of a workbook."""
    import openpyxl

    # About styles and extensions that openpyxl could not write back.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    try:
        with file.path.open("rb") as stream:
            unpacked = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
            check_expansion(file.name, file.path.stat().st_size, unpacked)
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as workbook:
                sheet = _choose_sheet(file, workbook.worksheets)
                header = Header.find(file, _head(sheet))
                rows = _rows(sheet)
                yield from header.consume(rows)
                yield from (header.record(line, cells) for line, cells in rows)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or cell parser.
        fix = "Open it in Excel and save it as .xlsx without a password, or as CSV."
        raise file.error(None, f"not a readable Excel workbook ({error})", fix) from error


def _choose_sheet(file: DataFile, sheets: list[Any]) -> Any:
    """The sheet that `data.sheet` names, or else the one with the expected columns, or the only one with cells."""
    wanted = file.settings.sheet
    if wanted:
        candidates = [sheet for sheet in sheets if sheet.title.strip().casefold() == wanted.strip().casefold()]
    else:
        filled = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _head(sheet)]
        with_columns = [sheet for sheet in filled if expected_header(file, _head(sheet)) is not None]
        candidates = with_columns or filled or sheets[:1]
        if len(candidates) == 1 and len(filled) > 1:
            file.warn(f"only the sheet {candidates[0].title!r} was read. To choose another, set data.sheet.")
    if len(candidates) != 1:
        problem = f"there is no sheet {wanted!r}" if wanted else "several sheets could hold the rows"
        titles = ", ".join(repr(sheet.title) for sheet in candidates or sheets)
        raise file.error(None, problem, f"Choose one of {titles} with --set data.sheet=NAME.")
    return candidates[0]


def _head(sheet: Any) -> list[list[str]]:
    """The cells of the sheet's first rows."""
    return [cells for _, cells in islice(_rows(sheet), HEAD_ROWS)]


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each row, down to the last with a value: formatting often reaches much further."""
    sheet.reset_dimensions()  # Some writers state them wrongly, which would cut rows off.
    last_filled = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if cells := trimmed([_text(cell) for cell in row]):
            yield from ((blank, []) for blank in range(last_filled + 1, number))
            yield number, cells
            last_filled = number


def _text(cell: Any) -> str:
    """A cell's value as Excel shows it. An error, such as #N/A, is no text."""
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):
        return ESCAPED_CHARACTER.sub(lambda code: chr(int(code[1], 16)), ESCAPED_LINE_BREAK.sub("\n", value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return f"{value:.15g}" if isinstance(value, float) else str(value)  # Excel shows 15 digits.


FORMATS = [(read, ".xlsx", ".xlsm")]
