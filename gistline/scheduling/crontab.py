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
"""On each line, before its format version."""

_NO_TABLE_YET = re.compile(rb"no crontab|No such file|\A\s*\Z", re.IGNORECASE)


def add(schedule_id: UUID, expression: str, script: Path) -> None:
    _replace(schedule_id, f"{expression} /bin/sh {quoted(script)} {MARK}{migrations.CRON_LINE.version} {schedule_id}\n")


def remove(schedule_id: UUID) -> None:
    _replace(schedule_id, "")


def quoted(path: Path) -> str:
    """One shell word. Crons differ on what `%`, `#` and a backslash mean, so `printf` spells such paths."""
    if re.fullmatch(r"[^%#\\]*", str(path)) and str(path).isprintable():
        return shlex.quote(str(path))
    spelled = re.sub(rb"[^\w/. -]", lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
    return f"\"$(printf '{spelled.decode()}')\""


def daemon_is_running() -> bool:
    # macOS hides a root process's command line. Its launchd starts cron as soon as there is a crontab.
    if sys.platform == "darwin":
        return True
    commands = (one.info["cmdline"] or [one.info["name"] or ""] for one in psutil.process_iter(["cmdline", "name"]))
    programs = (command[1:2] if Path(command[0]).name == "busybox" else command[:1] for command in commands if command)
    return any(Path(name).name in ("cron", "crond", "fcron") for program in programs for name in program)


def _replace(schedule_id: UUID, line: str) -> None:
    ours = re.compile(rf"^.* {MARK}\d+ {schedule_id}$\n?".encode(), re.MULTILINE)
    with host_lock("crontab"):
        listed = _crontab("-l")
        if listed.returncode and not _NO_TABLE_YET.search(listed.stderr):  # or the user's lines would be lost
            raise _refused("read", listed)
        before = b"" if listed.returncode else listed.stdout
        others = ours.sub(lambda found: found[0] if _is_another_stores(found[0], schedule_id) else b"", before)
        separator = b"\n" if line and others[-1:] not in (b"", b"\n") else b""
        after = others + separator + os.fsencode(line)
        if after != before and (written := _crontab("-", after)).returncode:
            raise _refused("write", written)


def _is_another_stores(line: bytes, schedule_id: UUID) -> bool:
    """A copy of a store has the same schedules, and must leave the original's lines alone."""
    script = Path(shlex.split(os.fsdecode(line))[-3])
    return script.is_file() and script.resolve() != cron_script.script(schedule_id).resolve()


def _crontab(argument: str, text: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    if not (program := shutil.which("crontab")):
        raise InputError(
            "Schedules on this machine need cron, and there is no `crontab` on PATH.\n"
            "Install it (on Debian: apt install cron), or choose a stack that schedules with --stack."
        )
    return subprocess.run([program, argument], input=text, capture_output=True, env=os.environ | {"LC_ALL": "C"})


def _refused(verb: str, done: "subprocess.CompletedProcess[bytes]") -> GistlineError:
    cause = done.stderr.decode(errors="replace").strip()
    return GistlineError(f"`crontab` could not {verb} your table: {cause}\nCheck that this user may use cron.")
