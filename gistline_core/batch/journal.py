"""The predictions made so far, kept beside the output so that an interrupted job can go on."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from gistline_core import migrations
from gistline_core.batch.file_modes import set_mode
from gistline_core.inference.outputs import Output, OutputProblems
from gistline_core.messages import log
from gistline_core.models.folder import StoredManifest

_UNSET = vars(Output())


class PredictionJob(BaseModel):
    """All that a file's predictions depend on. A journal is resumed only by an equal job."""

    revision: str
    manifest: StoredManifest
    rows_fingerprint: str


class Journal:
    """A progress file: a line that names the job, then a line for each chunk of rows. A cut line does not count."""

    def __init__(self, path: Path, job: PredictionJob) -> None:
        """Opens the job's journal at this path, and counts its outputs. The journal of another job is replaced."""
        self.path = path
        self.problems = OutputProblems.of([], job.manifest)
        self._job_document = job.model_dump(mode="json")

        path.touch(mode=0o600)
        set_mode(path, 0o600)  # it may be there already
        with path.open("r+b") as file:
            heading = file.readline()
            if self._job_in(heading) != job:
                if heading:
                    log.info(
                        "The unfinished output was for other rows, other settings or another model. Starting afresh."
                    )
                file.seek(0)
                file.write(json.dumps(migrations.JOURNAL.stamp({"job": self._job_document})).encode() + b"\n")
                file.truncate()

            # Keep the chunks up to the first that an interruption cut short.
            complete_bytes = file.tell()
            for line in file:
                try:
                    self.problems.add(self._outputs_in(line))
                except ValueError:
                    break
                complete_bytes += len(line)
            file.truncate(complete_bytes)

    def add(self, outputs: list[Output]) -> None:
        """Appends the outputs of one chunk."""
        entries = [{key: value for key, value in vars(output).items() if value != _UNSET[key]} for output in outputs]
        with self.path.open("a") as file:
            file.write(json.dumps(migrations.JOURNAL.stamp({"outputs": entries})) + "\n")
        self.problems.add(outputs)

    def outputs(self) -> Iterator[Output]:
        """Each output so far, in the order of the rows."""
        with self.path.open("rb") as file:
            for line in islice(file, 1, None):
                yield from self._outputs_in(line)

    def _job_in(self, heading: bytes) -> PredictionJob | None:
        """The job that a journal's first line names. None if the line is cut short, or names no job that is known."""
        try:
            return PredictionJob.model_validate(self._document_in(heading)["job"])
        except (ValueError, KeyError):
            return None

    def _outputs_in(self, line: bytes) -> list[Output]:
        """The outputs in a chunk's line. A line that is cut short raises a ValueError."""
        return [Output(**entry) for entry in self._document_in(line)["outputs"]]

    def _document_in(self, line: bytes) -> migrations.Document:
        """A line's content in the current format. A line that is cut short raises a ValueError."""
        if not line.endswith(b"\n"):
            raise ValueError("The line is cut short.")
        stored = json.loads(line)
        if isinstance(stored, list):  # a chunk with no format of its own
            stored = {"outputs": stored}
        return migrations.JOURNAL.upgrade(stored, self.path, self._job_document)
