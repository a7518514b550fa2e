"""Labels a table, in this process."""

from dataclasses import dataclass

from gistline_core.batch.output_file import OutputFile
from gistline_core.batch.teacher.labelling import Label, Labelling
from gistline_core.batch.teacher.pins import TASK, pin_teacher, with_judge
from gistline_core.batch.teacher.table import LABEL_COLUMNS, TextTable
from gistline_core.batch.teacher.teachers import open_teacher
from gistline_core.batch.teacher.usage import Estimate, Usage
from gistline_core.config import Parameters
from gistline_core.data.forgotten import Forgotten
from gistline_core.data.teaching import Teaching
from gistline_core.messages import log
from gistline_core.models.pins import RegisteredModels
from gistline_core.tasks import TASKS


@dataclass(frozen=True)
class LabelledFile:
    """What `label` did, or in a dry run what it would do if every answer were usable."""

    output: str | None
    """None in a dry run."""
    rows: int
    had_summary: int
    teaching: Teaching
    usage: Usage
    asked_again: int = 0


def label_file(parameters: Parameters, registry: RegisteredModels, forgotten: Forgotten, dry_run: bool) -> LabelledFile:
    """Writes each row of `data` with its summary to `output`. A `dry_run` sends, stores and writes nothing.

    At `teacher.max_requests`, the rows are written with the summaries that there are, and InputError is raised.
    """
    table = TextTable(parameters.data, TASKS[TASK].columns, forgotten)
    first_file = table.reading.files[0]
    log.info(f"Reading {first_file.columns} of {first_file.name}")
    table.reading.show_problems()
    output = OutputFile(parameters.output, table.files, LABEL_COLUMNS) if parameters.output else None
    rows, had_summary = table.count()

    pin = pin_teacher(parameters, registry, table.prompt, parameters.fixed_decoding, dry_run)
    teacher = open_teacher(pin, table.references(), registry, dry_run=dry_run)
    if dry_run or not output:
        estimate = Estimate.before(table.unlabelled_sources(), teacher, pin, parameters.cost)
        teaching = table.teaching(pin.name, dict.fromkeys(table.unlabelled_sources(), Label()))
        return LabelledFile(None, rows, had_summary, teaching, estimate)

    with output.lock():
        job = Labelling(table.unlabelled_sources(), teacher, with_judge(pin, parameters, table.unlabelled_sources()))
        job.run()
        table.write(output, job.labels)
    if job.reached_cap:
        log.info(f"Wrote {output}, with the summaries so far.")
    job.check_finished()
    teaching, usage = table.teaching(pin.name, job.labels), Usage.of(job, parameters.cost)
    return LabelledFile(str(output), rows, had_summary, teaching, usage, job.asked_again)
