"""gistline's lines in the user's crontab, changed through the `crontab` on PATH. Other lines stay as they are."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from uuid import UUID

import psutil

from gistline.scheduling import cron_script
from gistline_core import migrations
from gistline_core.errors import GistlineError, InputError
from gistline_core.home import host_lock

MARK = "gistline-v"
"""The marker on each of gistline's lines. The line's format version follows it."""

_NO_TABLE_YET = re.compile(rb"no crontab|No such file|\A\s*\Z", re.IGNORECASE)


def add(schedule_id: UUID, expression: str, script: Path) -> None:
    """Puts a schedule's line into the crontab, in place of any earlier line of that schedule."""
    mark = f"{MARK}{migrations.CRON_LINE.version}"
    _replace_line(schedule_id, f"{expression} /bin/sh {quoted(script)} {mark} {schedule_id}\n")


def remove(schedule_id: UUID) -> None:
    """Removes a schedule's line from the crontab, if it is there."""
    _replace_line(schedule_id, "")


def quoted(path: Path) -> str:
    """The path as one shell word that is safe in a crontab.

    Crons differ on what `%`, `#` and a backslash mean, so a path with one of them is spelled in octal for `printf`.
    """
    if re.fullmatch(r"[^%#\\]*", str(path)) and str(path).isprintable():
        return shlex.quote(str(path))
    spelled = re.sub(rb"[^\w/. -]", lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
    return f"\"$(printf '{spelled.decode()}')\""


def daemon_is_running() -> bool:
    """Whether a cron daemon is running on this machine. On macOS the answer is always yes."""
    # macOS hides a root process's command line. Its launchd starts cron as soon as there is a crontab.
    if sys.platform == "darwin":
        return True

    for process in psutil.process_iter(["cmdline", "name"]):
        program, *arguments = process.info["cmdline"] or [process.info["name"] or ""]
        if Path(program).name == "busybox" and arguments:
            program = arguments[0]
        if Path(program).name in ("cron", "crond", "fcron"):
            return True
    return False


def _replace_line(schedule_id: UUID, line: str) -> None:
    """Removes a schedule's lines from the crontab, and appends `line`, which may be empty."""
    schedule_line = re.compile(rf"^.* {MARK}\d+ {schedule_id}$\n?".encode(), re.MULTILINE)

    def keep_if_foreign(match: re.Match[bytes]) -> bytes:
        return match[0] if _belongs_to_another_store(match[0], schedule_id) else b""

    with host_lock("crontab"):
        before = _read_table()
        after = schedule_line.sub(keep_if_foreign, before)
        if line and after and not after.endswith(b"\n"):
            after += b"\n"
        after += os.fsencode(line)
        if after != before:
            _write_table(after)


def _read_table() -> bytes:
    """The user's crontab, which is empty if the user has none yet."""
    process = _run_crontab("-l")
    if process.returncode == 0:
        return process.stdout
    if _NO_TABLE_YET.search(process.stderr):
        return b""
    raise _crontab_error("read", process)  # to go on as if it were empty would lose the user's lines


def _write_table(table: bytes) -> None:
    """Replaces the user's whole crontab."""
    process = _run_crontab("-", table)
    if process.returncode:
        raise _crontab_error("write", process)


def _belongs_to_another_store(line: bytes, schedule_id: UUID) -> bool:
    """Whether a crontab line runs an existing script other than this store's script for the schedule.

    A copy of a store has the same schedule ids, and must leave the original's lines alone.
    """
    script = Path(shlex.split(os.fsdecode(line))[-3])  # the line ends with the script, the mark and the id
    return script.is_file() and script.resolve() != cron_script.script(schedule_id).resolve()


def _run_crontab(argument: str, text: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    """Runs `crontab ARGUMENT` with `text` as its input, and returns the finished process even if it failed."""
    if not (program := shutil.which("crontab")):
        raise InputError(
            "Schedules on this machine need cron, and there is no `crontab` on PATH.\n"
            "Install it (on Debian: apt install cron), or choose a stack that schedules with --stack."
        )
    return subprocess.run([program, argument], input=text, capture_output=True, env=os.environ | {"LC_ALL": "C"})


def _crontab_error(verb: str, process: "subprocess.CompletedProcess[bytes]") -> GistlineError:
    """The error to raise when `crontab` could not read or write the table. `verb` says which."""
    cause = process.stderr.decode(errors="replace").strip()
    return GistlineError(f"`crontab` could not {verb} your table: {cause}\nCheck that this user may use cron.")
