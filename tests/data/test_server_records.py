"""A record file that someone has edited is read rightly or refused. Only an unfinished last line is skipped."""

import pytest

from gistline_core.data.server_records import Feedback, oldest_first
from gistline_core.errors import InputError

LINE = (
    '{"id":"1","time":"2020-10-01T10:00:00Z","model":"summarize@1","source":"The café {shut}\\n\\u0007","text":"wrong",'
    '"cut_off":false,"confidence":7.15e-1,"answered_by":null,"target":"better"}'
).encode()


def targets_in(bench, content):
    bench.write("feedback-2020-10-01-0123abcd.jsonl", content)
    return [record.target for record, _, _ in oldest_first(bench.folder, Feedback)]


def test_a_correction_that_was_emptied_replaces_no_target(bench):
    bench.write("records/feedback-2020-10-01-0123abcd.jsonl", LINE.replace(b"better", b" ") + b"\n")
    pairs = [(Feedback.model_validate_json(LINE).source, "given")]
    assert bench.read(bench.write_pairs("a.jsonl", pairs), corrections=str(bench.folder / "records")) == pairs
    assert bench.left_out() == {"no target": [1]}


@pytest.mark.parametrize("padding", [b"", b"\0\0"])
def test_a_last_line_that_is_cut_short_anywhere_is_skipped(bench, padding):
    for length in range(len(LINE)):
        assert targets_in(bench, LINE + b"\n" + LINE[:length] + padding) == ["better"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINE + b"\r" + LINE + b"\r", "(?s)line 1: .*ends in a line feed"),
        (b"\xef\xbb\xbf" + LINE, "(?s)line 1: .*byte-order mark"),
        (LINE[:50] + b"\n" + LINE, "line 1: this is not a valid record"),
        (LINE + b"\n" + LINE.replace(b"target", b"summary"), "line 2: .*target: Field required"),
        (LINE + b"\n" + LINE.replace(b"00Z", b"00") + b"\n", "line 2: .*time: .*timezone"),
    ],
)
def test_an_invalid_line_is_refused_with_its_cause(bench, content, message):
    with pytest.raises(InputError, match=message):
        targets_in(bench, content)
