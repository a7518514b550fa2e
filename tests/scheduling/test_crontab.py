import subprocess
from datetime import UTC
from pathlib import Path
from uuid import uuid4

import pytest

from gistline.scheduling import crontab
from gistline.scheduling.cron_expression import next_times, parse_cron
from gistline_core.errors import GistlineError, InputError


@pytest.mark.parametrize(
    "expression",
    [
        "61 25 * * *",
        "0 3 * *",
        "* * * * * *",
        "0 0 30 2 *",
        "0 0 L * *",
        "5/2 * * * *",
        "9-5 * * * *",
        "*/0 * * * *",
        "",
        "@reboot",
        "0 3 * * *; date",
        "0 3 * * *\n* * * * * date",
        "0 0 * * 1#2",
        "0 0 */2 * mon",
    ],
)
def test_a_bad_expression_is_refused(expression):
    with pytest.raises(InputError, match="not a usable cron expression"):
        parse_cron(expression)


def test_good_expressions_become_five_fields():
    assert parse_cron(" */15  9-17 1,15 jan Mon-Fri") == "*/15 9-17 1,15 jan Mon-Fri"
    assert parse_cron("@daily") == "0 0 * * *"
    assert [(time.month, time.day) for time in next_times(parse_cron("0 0 29 2 *"), UTC)] == [(2, 29)] * 3


def test_what_some_crons_misread_is_spelled_out():
    assert parse_cron("0 3-3 * nov-feb sat-sun") == "0 3 * 11,12,1,2 6,0"
    assert [parse_cron(f"0 3 * * {days}")[8:] for days in ("7", "5-7", "0-7/2")] == ["0", "5,6,0", "0,2,4,6"]
    assert {time.hour for time in next_times("0 3-3 * * *", UTC)} == {3}


@pytest.mark.parametrize("path", ["/a b/it's", '/"$HOME"/`date`', "/100%/#1", "/back\\slash", "/two\nlines%é'"])
def test_a_path_stays_one_word_with_nothing_that_cron_reads(path):
    word = crontab.quoted(Path(path))
    assert not any(special in word for special in ("%", "#", "\n", "\\\\"))
    assert subprocess.check_output(["sh", "-c", f"printf '[%s]' {word}"]).decode() == f"[{path}]"


def test_other_lines_are_kept_byte_for_byte(table):
    theirs, first, second = b"MAILTO=me\n\n# caf\xe9\n5 4 * * * echo 100\\%\n", uuid4(), uuid4()
    table.write_bytes(theirs.rstrip())
    crontab.add(first, "0 3 * * *", Path("/one"))
    crontab.add(second, "0 4 * * *", Path("/two"))
    crontab.add(first, "0 5 * * *", Path("/one"))
    crontab.remove(second)
    assert table.read_bytes() == theirs + f"0 5 * * * /bin/sh /one gistline-v1 {first}\n".encode()


def test_a_table_that_cannot_be_read_is_not_overwritten(table):
    table.with_name("crontab").write_text(f'#!/bin/sh\n[ "$1" = -l ] || touch {table}\necho denied >&2; exit 1')
    with pytest.raises(GistlineError, match="could not read your table: denied"):
        crontab.add(uuid4(), "0 3 * * *", Path("/one"))
    assert not table.exists()


def test_without_cron_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="apt install cron"):
        crontab.add(uuid4(), "0 3 * * *", Path("/one"))
