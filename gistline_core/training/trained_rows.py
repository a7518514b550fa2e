"""A model remembers the keys of the rows it was trained on, so that it is never tested on them."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gistline_core.data.rows import Rows

_FILE = "trained_rows.npy"


def trained_rows(model_folder: Path) -> NDArray[np.uint64]:
    path = model_folder / _FILE
    return np.load(path, allow_pickle=False) if path.is_file() else np.array([], np.uint64)


def remember_rows(rows: Rows, parent_folder: Path, model_folder: Path) -> None:
    np.save(model_folder / _FILE, np.union1d(rows.table()["key"].to_numpy(), trained_rows(parent_folder)))
