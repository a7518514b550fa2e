import json
import random
import tempfile
from pathlib import Path

import pytest

from gistline_core.config import DataSettings
from gistline_core.data.loading import clean_rows, load_splits
from gistline_core.data.profile import Profile
from gistline_core.data.readers import ColumnSpec, find_tables

PAIRS = (("article", "highlights"), ("text", "summary"), ("source", "target"))


class Workbench:
    """Writes files into a scratch folder, and reads them as a task would."""

    summaries = ColumnSpec(("source", "target"), PAIRS, "summarize", targets_are_shorter=True)
    plain_text = ColumnSpec(("source",), (("text",),), "mlm")

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def write_pairs(self, name, pairs):
        return self.write(name, "".join(json.dumps({"text": a, "summary": b}) + "\n" for a, b in pairs))

    def read(self, path, spec=summaries, **settings):
        """Rows as (source, *targets). The profile is left in `self.profile`."""
        self.profile = Profile()
        settings = DataSettings(path=str(path), **settings)
        rows = clean_rows(find_tables(settings, spec, self.profile.warnings), settings, spec, self.profile)
        return [(row.source, *row.targets) for _, row in rows]

    def split(self, path, spec=summaries, **settings):
        """The sources of each split. The files are left in `self.splits`."""
        settings = DataSettings(path=path and str(path), **settings)
        self.splits, self.profile = load_splits(settings, spec, self.empty_folder())
        return {name: self.splits[name].table()["source"].to_pylist() for name in self.profile.rows}

    def empty_folder(self):
        return Path(tempfile.mkdtemp(prefix=".out", dir=self.folder))

    def left_out(self):
        return {entry.reason: entry.first_lines for entry in self.profile.left_out}

    @staticmethod
    def pairs(count, seed=0, words=40):
        """Unrelated texts, each with its summary."""
        choose = random.Random(seed).randrange
        return [(" ".join(f"w{choose(10_000)}" for _ in range(words)), f"gist {n}") for n in range(count)]


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)
