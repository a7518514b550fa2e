"""Who can read a file of predictions, and the hidden files beside it."""

import os
from pathlib import Path

import pytest

from gistline_core.batch import output_file


@pytest.mark.parametrize(
    ("name", "before", "after"), [("a.csv", 0o600, 0o600), ("a.parquet", 0o640, 0o640), ("a.jsonl", None, 0o644)]
)
def test_an_output_keeps_its_mode_and_the_hidden_files_are_private(champion, cli, monkeypatch, name, before, after):
    output = Path(name)
    Path("texts.jsonl").write_text('{"text": "send one red lamp."}\n')
    write, hidden = output_file.WRITERS[output.suffix], {}

    def write_and_look(*arguments):
        write(*arguments)
        hidden.update({path.suffix: path.stat().st_mode & 0o777 for path in Path().glob(".a.*")})

    monkeypatch.setitem(output_file.WRITERS, output.suffix, write_and_look)
    umask = os.umask(0o022)
    try:
        if before:
            output.touch(mode=before)
            Path(f".{name}.partial").touch()  # as a killed job leaves them
            Path(f".{name}.progress").touch()
        assert cli("predict", "orders", "--data", "texts.jsonl", "--output", name).code == 0
    finally:
        os.umask(umask)
    assert hidden == {".partial": 0o600, ".progress": 0o600}
    assert output.stat().st_mode & 0o777 == after
