"""Records answers, feedback and labels. Each server appends to files of its own, so several can share a folder."""

import os
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryFile

from pydantic import ValidationError

from gistline_core.data.server_records import (
    Answer,
    Entry,
    Feedback,
    TeacherLabel,
    file_of,
    files_of,
    is_marked,
    kept_days,
    locked,
    make_private,
    mark,
)
from gistline_core.errors import InputError, plural
from gistline_core.files import atomic_file, sync_file, sync_folder
from gistline_core.inference.preprocessing import TextFunction
from gistline_core.messages import log
from gistline_core.serving.refusals import Refusal
from gistline_core.serving.results import Result

# An id names its answer's file, and the byte offset at which it was written, so any server finds it without an index.
# The last part is random, so that ids cannot be guessed.
_ID = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)-(?P<server>[0-9a-f]{8})-(?P<offset>\d{1,15})-[0-9a-f]{12}")
_PROBE_BYTES = 4096  # a block of the disk


class Recorder:
    """Writes one server's records to daily JSON Lines files, and deletes expired answers.

    It keeps no file open and no text in memory, so whoever holds the folder's lock may rewrite the files.
    """

    def __init__(self, folder: Path, keep_days: int | None = None) -> None:
        """Prepares the folder. With `keep_days=None`, it goes on keeping answers for as long as it did."""
        self.folder = folder
        self.server = secrets.token_hex(4)
        self._threads_lock = threading.Lock()
        self._unwritten_bytes = 0  # the size of the last record, if it could not be written

        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._locked():
                mark(folder, keep_days)
                make_private(folder)
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"--record: {folder} cannot be written ({error.strerror}). Give another folder.") from None

        self.keep_days = kept_days(folder)
        if self.keep_days is None:
            log.warning(
                f"{folder} does not say how long its answers are kept, so none is deleted. "
                "Start the server once with --keep-days N, and the folder will remember that number."
            )

    def answered(
        self, model: str, result: Result, preprocess: TextFunction = str, may_teach: bool = True
    ) -> str | None:
        """Records an answer and returns its id, or None if it could not be written.

        With `may_teach`, an answer of the fallback's is also a teacher's label.
        A failed write raises nothing, so that a full disk loses only the record, and the client is still answered.
        """
        is_fallbacks = result.answered_by == "fallback"
        text = preprocess(result.text) if is_fallbacks else result.text
        now = datetime.now(UTC)
        path = self._file(Answer, now)
        try:
            with self._locked():
                answer = Answer(
                    id=f"{now.date()}-{self.server}-{_size(path)}-{secrets.token_hex(6)}",
                    time=now,
                    model=model,
                    source=result.source,
                    text=text,
                    cut_off=result.output.reached_limit,
                    confidence=result.output.confidence,
                    withheld=result.output.withheld,
                    answered_by=result.answered_by,
                )
                self._append(path, answer)
                if is_fallbacks and may_teach:
                    self._append(self._file(TeacherLabel, now), TeacherLabel(**answer.model_dump(), target=text))
        except OSError as error:
            self._note_failure(error, len(result.source.encode()))
            return None
        return answer.id

    def corrected(self, answer_id: str, given: str, preprocess: TextFunction = str) -> Feedback:
        """Records the given text, after `preprocess`, as an answer's correction. Returns that once it is on the disk.

        Raises a Refusal for an unknown id (404) or a failed write (503), and InputError if nothing can be learnt.
        """
        target = preprocess(given)
        try:
            # One lock covers both, or an answer that is removed in between would come back in its correction.
            with self._locked():
                answer = self._answer_to_correct(answer_id)
                if _words_by_line(answer.text) in (_words_by_line(given), _words_by_line(target)):
                    raise InputError(
                        f"This is the {answer.answered_by}'s own answer, so it corrects nothing. Send a better text."
                    )
                feedback = Feedback(**answer.model_dump(exclude={"time"}), time=datetime.now(UTC), target=target)
                path = self._file(Feedback, feedback.time)
                self._append(path, feedback)
                sync_file(path)
                sync_folder(self.folder)
        except OSError as error:
            self._note_failure(error, len(target.encode()))
            raise Refusal(503, f"The correction was not recorded: {error.strerror}. Send it again later.") from None
        return feedback

    def undo(self, answer_id: str) -> None:
        """Deletes every correction of an answer from the disk, whichever server recorded it.

        Raises a Refusal if there is none (404), or if a file cannot be rewritten (503).
        """
        try:
            with self._locked():
                changed = [path for path in files_of(self.folder, Feedback) if _delete_records(path, answer_id)]
                sync_folder(self.folder)
        except OSError as error:
            raise Refusal(503, f"The correction was not undone: {error.strerror}. Try again later.") from None
        if not changed:
            raise Refusal(404, "No correction has this id. It may have been undone already.")

    def can_record(self) -> bool:
        """Whether the folder has room for a record now. It is tried with a temporary file, and needs no lock."""
        path = self._file(Answer, datetime.now(UTC))
        try:
            with suppress(FileNotFoundError):
                path.open("r+b").close()
            with TemporaryFile(dir=self.folder) as probe:
                if self._unwritten_bytes:  # the cause may have been a limit on the size of files
                    probe.seek(_size(path))
                probe.write(bytes(max(_PROBE_BYTES, self._unwritten_bytes)))
        except OSError:
            return False
        return True

    def expire(self) -> None:
        """Deletes the answer files of all servers in the folder that are older than the folder keeps them.

        Feedback and labels stay: they are training data, and the next model would unlearn any that expired. If a file
        cannot be deleted, the others still are, and then its error is raised.
        """
        failures = []
        with self._locked():
            if not is_marked(self.folder):  # it was emptied meanwhile
                mark(self.folder, self.keep_days)
            self.keep_days = kept_days(self.folder)  # another server's flag may have changed it
            if self.keep_days is None:
                return

            oldest_kept_day = str(datetime.now(UTC).date() - timedelta(self.keep_days))
            expired = [path for path, day in files_of(self.folder, Answer).items() if day < oldest_kept_day]
            for path in expired:
                try:
                    path.unlink(missing_ok=True)
                except OSError as error:
                    failures.append(error)

        if deleted := len(expired) - len(failures):
            log.info(f"Deleted {plural(deleted, 'file')} of answers older than {plural(self.keep_days, 'day')}.")
        if failures:
            raise failures[0]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Holds the folder's lock. This server's threads queue before it, since waiting for a file lock polls."""
        self.folder.stat()  # the lock would create a missing folder anew, perhaps in place of an unmounted volume
        with self._threads_lock, locked(self.folder):
            yield

    def _file(self, kind: type[Entry], time: datetime) -> Path:
        """The path of this server's file for one kind of record, on the day of `time`."""
        return file_of(self.folder, kind, str(time.date()), self.server)

    def _append(self, path: Path, record: Entry) -> None:
        """Appends a record to a private file as one JSON line. A failed write raises, and leaves no partial line."""
        size = _size(path)
        path.touch(mode=0o600)
        try:
            with path.open("ab") as file:
                file.write(record.model_dump_json().encode() + b"\n")
        except OSError:
            os.truncate(path, size)
            raise

        if self._unwritten_bytes:
            log.info(f"Recording in {self.folder} again.")
        self._unwritten_bytes = 0

    def _note_failure(self, error: OSError, text_bytes: int) -> None:
        """Remembers how much room a record lacked, and logs the first failure in a row."""
        if not self._unwritten_bytes:
            log.warning(f"Nothing is being recorded in {self.folder}: {error.strerror}.")
        self._unwritten_bytes = _PROBE_BYTES + text_bytes

    def _answer_to_correct(self, answer_id: str) -> Answer:
        """The recorded answer with this id. Raises a 404 Refusal if there is none, and InputError if it is empty."""
        if not (answer := self._find(answer_id)):
            raise Refusal(404, "No recorded answer has this id. It may have expired, or have been removed.")
        if not answer.source.strip():
            raise InputError("That answer was to an empty text, from which nothing can be learnt.")
        return answer

    def _find(self, answer_id: str) -> Answer | None:
        """The recorded answer with this id, from any server's file. None if the id is unknown or its line is gone."""
        if not (parts := _ID.fullmatch(answer_id)):
            return None
        path = file_of(self.folder, Answer, parts["day"], parts["server"])
        with suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(min(int(parts["offset"]), _size(path)))
            if answer := _answer_in(file.readline(), answer_id):
                return answer

            file.seek(0)  # the line has moved if earlier ones were removed
            for line in file:
                if answer := _answer_in(line, answer_id):
                    return answer
        return None


def _answer_in(line: bytes, answer_id: str) -> Answer | None:
    """The answer that a line holds, if it has this id, and otherwise None."""
    if answer_id.encode() in line:
        with suppress(ValidationError):
            answer = Answer.model_validate_json(line)
            return answer if answer.id == answer_id else None
    return None


def _delete_records(path: Path, answer_id: str) -> bool:
    """Writes a file again without its records of this answer, and returns whether it had any."""
    with path.open("rb") as file:
        if not any(_answer_in(line, answer_id) for line in file):
            return False
    with atomic_file(path) as partial, path.open("rb") as file, partial.open("wb") as copy:
        copy.writelines(line for line in file if not _answer_in(line, answer_id))
    return True


def _words_by_line(text: str) -> list[list[str]]:
    """A text without its differences in spacing. Line breaks count, since a model can learn them."""
    return [line.split() for line in text.strip().splitlines()]


def _size(path: Path) -> int:
    """A file's size in bytes, or 0 if it does not exist."""
    return path.stat().st_size if path.exists() else 0
