from datetime import datetime

import openpyxl
import pytest

from gistline_core.errors import InputError

HEADER = ["text", "summary"]


def save(bench, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(bench.folder / "a.xlsx")
    return bench.folder / "a.xlsx"


def test_cells_read_as_excel_shows_them(bench):
    rows = [["one_x000D_\ntwo_x000D_three", "007"], [7, 0.1 + 0.2], [datetime(2024, 1, 2), True]]
    path = save(bench, data=[["Report"], [], [None, *HEADER], *([None, *row] for row in rows)])
    assert bench.read(path) == [("one\ntwo\nthree", "007"), ("7", "0.3"), ("2024-01-02", "TRUE")]
    assert bench.left_out() == {"above the header": [1]}


def test_an_error_cell_is_no_text(bench):
    path = save(bench, data=[HEADER, ["a", "#N/A"], ["#REF!", "b"], ["c", "d"]])
    assert bench.read(path) == [("c", "d")]
    assert bench.left_out() == {"no target": [2], "no source": [3]}


def test_the_sheet_with_the_columns_is_read(bench):
    assert bench.read(save(bench, notes=[["By me"]], data=[HEADER, ["a", "b"]])) == [("a", "b")]
    assert "only the sheet 'data'" in bench.profile.warnings[0]


def test_several_fitting_sheets_need_a_choice(bench):
    path = save(bench, May=[HEADER, ["a", "b"]], June=[HEADER, ["c", "d"]])
    with pytest.raises(InputError, match=r"'May', 'June' with --set data\.sheet"):
        bench.read(path)
    assert bench.read(path, sheet="june") == [("c", "d")]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.arrow"])
def test_a_damaged_binary_file_is_refused(bench, name):
    with pytest.raises(InputError, match="not a readable"):
        bench.read(bench.write(name, "text,summary\na,b\n"))
