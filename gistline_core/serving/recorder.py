"""Records answers and feedback. Each server appends to files of its own, so several can share a folder."""

import os
import re
import secrets
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from gistline_core.data.server_records import Answer, Feedback, file_of, files_of, mark
from gistline_core.errors import InputError
from gistline_core.inference.outputs import Output
from gistline_core.messages import log
from gistline_core.serving.limits import Refusal

# An id names its answer's file and byte offset, so any server finds the answer without an index.
# The last part is random, so that ids cannot be guessed.
_ID = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)-(?P<server>[0-9a-f]{8})-(?P<offset>\d{1,15})-[0-9a-f]{12}")


class Recorder:
    """Writes one server's answers and feedback to daily JSON Lines files, and deletes expired answers."""

    def __init__(self, folder: Path, keep_days: int) -> None:
        self.folder = folder
        self.keep_days = keep_days
        self.server = secrets.token_hex(4)
        self._lock = threading.Lock()
        self._failing = False

        try:
            mark(folder)
            probe = folder / f".{self.server}"
            probe.touch()
            probe.unlink()
        except OSError as error:
            raise InputError(f"--record: {folder} cannot be written ({error.strerror}). Give another folder.") from None

    def answered(self, model: str, source: str, output: Output) -> str | None:
        """Records an answer and returns its id, or None if it could not be written.

        A failed write raises nothing, so that a full disk loses only the record, and the client is still answered.
        """
        now = datetime.now(UTC)
        path = self._file(Answer, now)
        with self._lock:
            try:
                offset = path.stat().st_size if path.exists() else 0
                answer_id = f"{now.date()}-{self.server}-{offset}-{secrets.token_hex(6)}"
                facts = {"source": source, "text": output.text, "cut_off": output.reached_limit}
                _append(path, Answer.model_validate({"id": answer_id, "time": now, "model": model, **facts}))
            except OSError as error:
                if not self._failing:
                    log.warning(f"Answers are not being recorded in {self.folder}: {error.strerror}.")
                self._failing = True
                return None
            self._failing = False
        return answer_id

    def corrected(self, answer_id: str, target: str) -> Feedback:
        """Records a correction of an answer, and returns the feedback record once it is synced to the disk.

        Raises a 404 Refusal for an unknown id, and InputError if the answer was to an empty text.
        """
        if not (answer := self._find(answer_id)):
            raise Refusal(404, f"No recorded answer has this id. Answers are kept for {self.keep_days} days.")
        if not answer.source.strip():
            raise InputError("That answer was to an empty text, from which nothing can be learnt.")

        feedback = Feedback(**answer.model_dump(exclude={"time"}), time=datetime.now(UTC), target=target)
        path = self._file(Feedback, feedback.time)
        with self._lock:
            _append(path, feedback)
        _sync(path)
        _sync(self.folder)
        return feedback

    def expire(self) -> None:
        """Deletes the answer files of all servers in the folder that are older than `keep_days`.

        Feedback stays: it is training data, and the next model would unlearn any that expired.
        """
        oldest_kept_day = str(datetime.now(UTC).date() - timedelta(self.keep_days))
        for path, day in files_of(self.folder, Answer).items():
            if day < oldest_kept_day:
                path.unlink(missing_ok=True)

    def _file(self, kind: type[Answer], time: datetime) -> Path:
        """The path of this server's file for one kind of record, on the day of `time`."""
        return file_of(self.folder, kind, str(time.date()), self.server)

    def _find(self, answer_id: str) -> Answer | None:
        """The recorded answer with this id, from any server's file. None if the id is unknown or has expired."""
        if parts := _ID.fullmatch(answer_id):
            path = file_of(self.folder, Answer, parts["day"], parts["server"])
            with suppress(FileNotFoundError, ValidationError), path.open("rb") as file:
                file.seek(min(int(parts["offset"]), path.stat().st_size))
                answer = Answer.model_validate_json(file.readline())
                return answer if answer.id == answer_id else None
        return None


def _sync(path: Path) -> None:
    """Flushes a file or a folder to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _append(path: Path, record: Answer) -> None:
    """Appends a record to a file as one JSON line. A failed write raises, and leaves no partial line."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as file:
            file.write(record.model_dump_json().encode() + b"\n")
    except OSError:
        os.truncate(path, size)
        raise
