import json

import pytest

from gistline_core.config import DataSettings
from gistline_core.scoring.output_files import read_column

MTS_DIALOG = {"source": "dialogue", "target": "section_text", "validation": "MTS-Dialog-ValidationSet.csv"}


@pytest.mark.parametrize(
    ("name", "settings", "rows"),
    [
        ("scitldr", {}, [1992, 619, 618]),
        ("mts-dialog", MTS_DIALOG, [1201, 100, 200]),
        ("qmsum", {"source": "transcript"}, [35]),
        ("multi30k", {"source": "en", "target": "de"}, [5000, 1014, 1000]),
        ("tatoeba-en-vi", {"source": "en", "target": "vi"}, [2500]),
        ("wikitext-2", {}, [2461]),
    ],
)
def test_every_row_is_accounted_for(bench, public_data, name, settings, rows):
    bench.split(public_data / name, bench.plain_text if name == "wikitext-2" else bench.summaries, **settings)
    profile = bench.profile
    assert [file.rows for file in profile.files] == rows
    repeats = sum(entry.count for entry in profile.left_out if "duplicate of" in entry.reason)
    assert sum(profile.rows.values()) + repeats == sum(rows)


def test_csv_spectrum(public_data):
    paths = sorted((public_data / "csv-spectrum").glob("*.csv"))
    assert paths
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_bytes())
        first = DataSettings(source=next(iter(expected[0])))
        assert [row.columns for row in read_column(str(path), "source", first)] == expected, path.name
