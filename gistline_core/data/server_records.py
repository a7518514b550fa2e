"""A server's record folder: a file of answers and one of feedback for each server and day, as JSON Lines."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from gistline_core import migrations
from gistline_core.errors import InputError

MARK_FILE = ".gistline-records"


class Answer(BaseModel):
    id: str
    time: datetime
    model: str
    source: str
    text: str
    cut_off: bool


class Feedback(Answer):
    """It repeats its answer, and so outlives it. The time is its own."""

    target: str


Kind = TypeVar("Kind", bound=Answer)


def file_of(folder: Path, kind: type[Answer], day: str, server: str) -> Path:
    return folder / f"{kind.__name__.lower()}-{day}-{server}.jsonl"


def files_of(folder: Path, kind: type[Answer]) -> dict[Path, str]:
    """With the day of each, oldest first."""
    found = sorted(folder.glob(file_of(folder, kind, "????-??-??", "*").name))
    return {path: path.name.partition("-")[2][:10] for path in found}


def mark(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_marked(folder):
        (folder / MARK_FILE).write_text(json.dumps(migrations.SERVER_RECORDS.stamp({})))


def is_marked(folder: Path) -> bool:
    if (folder / MARK_FILE).is_file() and (stored := (folder / MARK_FILE).read_bytes()):
        migrations.SERVER_RECORDS.check(json.loads(stored)["format_version"], folder)
        return True
    return False


def record_folder(path: str | None) -> Path | None:
    """An empty folder is one too: a schedule may be made before the server starts."""
    if not path or not (folder := Path(path).expanduser()).is_dir():
        return None
    has_records = is_marked(folder) or files_of(folder, Answer) or files_of(folder, Feedback)
    return folder if has_records or not any(folder.iterdir()) else None


def read_records(path: Path, kind: type[Kind]) -> Iterator[tuple[int, Kind]]:
    """With their line numbers."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield from [(number, kind.model_validate_json(line))] if line.strip() else []
            except ValidationError:
                if line.endswith(b"\n"):  # or else it is being written, or its server was killed before answering
                    raise InputError(
                        f"{path}, line {number}: this is not a valid record. Fix or delete the line."
                    ) from None
