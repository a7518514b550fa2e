"""Rows on disk."""

import numpy as np
import pytest

from gistline_core.data.rows import Rows, row_writer


@pytest.mark.parametrize("count", [0, 2500])
def test_rows_are_counted_and_sampled_without_mapping_their_file(tmp_path, monkeypatch, count):
    rows = Rows(tmp_path / "rows.arrow")
    with row_writer(rows) as write:
        for number in range(count):
            write({"key": 2**63 + number, "source": str(number), "targets": []})
    monkeypatch.delattr("pyarrow.memory_map")

    chosen = np.arange(0, count, 999)
    assert len(rows) == count
    assert rows.keys().tolist() == [2**63 + number for number in range(count)]
    assert [int(row["source"]) for row in rows.take(chosen)] == chosen.tolist()
