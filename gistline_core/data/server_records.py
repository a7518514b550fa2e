"""A server's record folder: a file of answers and one of feedback for each server and day, as JSON Lines."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from gistline_core import migrations
from gistline_core.errors import line_error

MARK_FILE = ".gistline-records"
_ANY_DAY = "????-??-??"


class Answer(BaseModel):
    """The record of one text that a server was sent, and of the model's output for it."""

    id: str
    time: datetime
    model: str
    source: str
    text: str
    cut_off: bool


class Feedback(Answer):
    """A user's correction. It copies the answer's fields, because answers expire. `time` is the correction's own."""

    target: str


Kind = TypeVar("Kind", bound=Answer)


def file_of(folder: Path, kind: type[Answer], day: str, server: str) -> Path:
    """The path of one server's file for one kind of record and one day (YYYY-MM-DD)."""
    return folder / f"{kind.__name__.lower()}-{day}-{server}.jsonl"


def files_of(folder: Path, kind: type[Answer]) -> dict[Path, str]:
    """The folder's files for one kind of record, each mapped to its day (YYYY-MM-DD), oldest first."""
    paths = sorted(folder.glob(file_of(folder, kind, _ANY_DAY, "*").name))
    return {path: path.name.partition("-")[2][: len(_ANY_DAY)] for path in paths}


def mark(folder: Path) -> None:
    """Creates a record folder for its owner alone, if it is missing, and gives it the file with its format version."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_marked(folder):
        (folder / MARK_FILE).write_text(json.dumps(migrations.SERVER_RECORDS.stamp({})))


def is_marked(folder: Path) -> bool:
    """Whether the folder has the file that marks it as a record folder. A newer format raises an error."""
    file = folder / MARK_FILE
    stored = file.read_bytes() if file.is_file() else b""
    if not stored:
        return False
    migrations.SERVER_RECORDS.check(json.loads(stored)["format_version"], folder)
    return True


def record_folder(path: str | None) -> Path | None:
    """The folder at `path` if it holds a server's records or is empty, and otherwise None.

    An empty folder counts because a schedule may be made before the server starts.
    """
    if not path:
        return None
    folder = Path(path).expanduser()
    if not folder.is_dir():
        return None
    has_records = is_marked(folder) or files_of(folder, Answer) or files_of(folder, Feedback)
    return folder if has_records or not any(folder.iterdir()) else None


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
            except ValidationError:
                if not line.endswith(b"\n"):  # it is being written, or its server was killed before answering
                    continue
                raise line_error(str(path), number, "this is not a valid record. Fix or delete the line.") from None
            yield number, record
