"""A server's record folder: files of answers, of feedback and of labels for each server and day, as JSON Lines."""

import json
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeVar

from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, PositiveInt, ValidationError

from gistline_core import migrations
from gistline_core.errors import InputError, line_error, plural
from gistline_core.files import atomic_file
from gistline_core.messages import log

MARK_FILE = ".gistline-records"
DEFAULT_KEEP_DAYS = 30
_LOCK_FILE = ".gistline-records.lock"
_LOCK_POLL_SECONDS = 0.005
_ANY_DAY = "????-??-??"

AnsweredBy = Literal["model", "fallback"]


class Entry(BaseModel):
    """What every record holds: an answer's id, the version that was served, and the text that it was sent."""

    id: str
    time: AwareDatetime
    model: str
    source: str


class Answer(Entry):
    """The record of one text that a server was sent, and of the answer that its client was given."""

    text: str
    """Never a withheld text."""
    cut_off: bool
    confidence: float | None = None
    withheld: bool = False
    answered_by: AnsweredBy | None = "model"


class Feedback(Answer):
    """A user's correction. It copies the answer's fields, because answers expire. `time` is the correction's own."""

    target: str


class TeacherLabel(Entry):
    """The fallback's answer as a row to train on, which outlives the record of that answer."""

    target: str
    written_by: Literal["teacher"] = "teacher"


class Mark(BaseModel):
    """The content of the file that marks a record folder."""

    keep_days: PositiveInt | None = None
    """How long the folder keeps answers. None if that is not known, and then none is deleted."""


Kind = TypeVar("Kind", bound=Entry)
_FILE_PREFIXES: dict[type[Entry], str] = {Answer: "answer", Feedback: "feedback", TeacherLabel: "label"}


def file_of(folder: Path, kind: type[Entry], day: str, server: str) -> Path:
    """The path of one server's file for one kind of record and one day (YYYY-MM-DD)."""
    return folder / f"{_FILE_PREFIXES[kind]}-{day}-{server}.jsonl"


def files_of(folder: Path, kind: type[Entry]) -> dict[Path, str]:
    """The folder's files for one kind of record, each mapped to its day (YYYY-MM-DD), oldest first."""
    paths = sorted(folder.glob(file_of(folder, kind, _ANY_DAY, "*").name))
    return {path: path.name.partition("-")[2][: len(_ANY_DAY)] for path in paths}


def record_files(folder: Path) -> set[Path]:
    """The folder's files of every kind of record."""
    return {path for kind in _FILE_PREFIXES for path in files_of(folder, kind)}


def locked(folder: Path) -> FileLock:
    """The folder's lock, not yet acquired. Whoever appends to, rewrites or deletes a record file holds it."""
    return FileLock(folder / _LOCK_FILE, mode=0o600, poll_interval=_LOCK_POLL_SECONDS)


def mark(folder: Path, keep_days: int | None) -> None:
    """Marks a folder as a record folder that keeps its answers for `keep_days`. The caller holds the folder's lock.

    With None, a folder that is in use keeps what it says, and a new one gets the default. One that is in use and says
    nothing gets no default, since its answers may have been meant to stay for years.
    """
    stored = _read_mark(folder)
    if keep_days is None and stored:
        return
    if keep_days is None and not files_of(folder, Answer):
        keep_days = DEFAULT_KEEP_DAYS
    wanted = Mark(keep_days=keep_days)
    if wanted == stored:
        return

    with atomic_file(folder / MARK_FILE) as partial:
        partial.touch(mode=0o600)
        partial.write_text(json.dumps(migrations.SERVER_RECORDS.stamp(wanted.model_dump())))
    if keep_days and stored and stored.keep_days:
        log.info(f"{folder} now keeps answers for {plural(keep_days, 'day')}, in place of {stored.keep_days:,}.")


def is_marked(folder: Path) -> bool:
    """Whether the folder has the file that marks it as a record folder. A newer format raises an error."""
    return _read_mark(folder) is not None


def kept_days(folder: Path) -> int | None:
    """The number of days for which the folder keeps its answers, or None if it does not say."""
    stored = _read_mark(folder)
    return stored.keep_days if stored else None


def _read_mark(folder: Path) -> Mark | None:
    """The folder's mark, or None if it has none. Raises InputError if it is damaged, or of a newer format."""
    file = folder / MARK_FILE
    stored = file.read_bytes() if file.is_file() else b""
    if not stored:
        return None
    try:
        return Mark(**migrations.SERVER_RECORDS.upgrade(json.loads(stored), folder))
    except (ValueError, TypeError):
        raise InputError(f"{file} is damaged.\nDelete it, and start the server again with --keep-days N.") from None


def make_private(folder: Path) -> None:
    """Closes the record files to other users, and the folder too, unless it also serves for something else."""
    own = {*record_files(folder), *folder.glob(f"{MARK_FILE}*")}
    is_shared = folder.stat().st_mode & stat.S_ISVTX  # as /tmp is
    if not is_shared and own.issuperset(folder.iterdir()):
        own.add(folder)

    left_open = []
    for path in sorted(own):
        if (mode := path.stat().st_mode) & 0o077:
            try:
                path.chmod(mode & 0o700)
            except PermissionError:  # such as the root of a mounted volume
                left_open.append(path)
    if left_open:
        log.warning(f"{left_open[0]} stays open to other users, since this user may not change its mode.")


def record_folder(path: str | None) -> Path | None:
    """The folder at `path` if it holds a server's records or is empty, and otherwise None.

    An empty folder counts because a schedule may be made before the server starts.
    """
    if not path:
        return None
    folder = Path(path).expanduser()
    if not folder.is_dir():
        return None
    has_records = is_marked(folder) or record_files(folder)
    is_empty = all(entry.name == _LOCK_FILE for entry in folder.iterdir())
    return folder if has_records or is_empty else None


def holds_only_records(path: str | None) -> bool:
    """Whether `path` is a folder that has a server's records, and nothing else that is not hidden."""
    if not (folder := record_folder(path)):
        return False
    visible = set(folder.glob("[!.]*"))  # first, since a server may begin a file at any time
    return bool(visible) and visible <= record_files(folder)


def oldest_first(folder: Path, kind: type[Kind]) -> list[tuple[Kind, Path, int]]:
    """Every record of one kind, of all servers, with its file and its line."""
    entries = [(record, path, line) for path in files_of(folder, kind) for line, record in read_records(path, kind)]
    return sorted(entries, key=lambda entry: entry[0].time)


def read_records(path: Path, kind: type[Kind]) -> Iterator[tuple[int, Kind]]:
    """A pair of line number and record for each record in a file.

    An unfinished last line is skipped. Any other invalid line raises InputError.
    """
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                record = kind.model_validate_json(line)
            except ValidationError as error:
                if _is_unfinished(line, error):
                    continue
                raise line_error(str(path), number, _invalid_record_message(error)) from None
            yield number, record


def _is_unfinished(line: bytes, error: ValidationError) -> bool:
    """Whether an invalid line is still being written, or was cut short by a kill. A power cut may leave zeros."""
    ends_early = "EOF while parsing" in error.errors()[0]["msg"] or line.endswith(b"\0")
    return ends_early and not line.endswith(b"\n")


def _invalid_record_message(error: ValidationError) -> str:
    """What is wrong with a line, and what to do. It does not quote the line."""
    problem = error.errors()[0]
    if problem["loc"]:
        return f"this is not a valid record ({problem['loc'][0]}: {problem['msg']}).\nFix or delete the line."
    return (
        "this is not a valid record.\nFix or delete the line. Each line must be one JSON object that ends in a "
        "line feed, and the file must be UTF-8 without a byte-order mark."
    )
