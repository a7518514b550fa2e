"""Compares a model's recent traffic, or any table of texts, with the model's own data."""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from gistline_core.batch.input_file import InputFile
from gistline_core.config import DataSettings
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.preprocessing import TextFunction, preprocessor
from gistline_core.data.readers.extraction import Row
from gistline_core.data.server_records import Answer, Feedback, files_of, read_records, record_folder
from gistline_core.data.source_hashes import source_key
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import progress_bar
from gistline_core.monitoring import drift
from gistline_core.monitoring.drift import Drift, DriftCheck, Unusual
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version
from gistline_core.scoring.alignment import ID_NAME
from gistline_core.scoring.evaluation import PREDICTIONS_FILE
from gistline_core.tasks import TASKS
from gistline_core.tasks.task import Task

MOST_ROWS = 1000
FEWEST_ROWS = 10
_MOST_ANSWERS_PER_DAY = 10 * MOST_ROWS
_UNUSUAL_ROWS = 10
_SHOWN_CHARACTERS = 2000


@dataclass
class Case:
    """A text, with the model's answer once that is known."""

    source: str
    answer: str | None = None
    cut_off: bool = False
    record: Answer | None = None
    """What a server made of the text when it was last sent."""
    corrected: bool = False
    withheld: bool = False
    """Whether a guard has withheld an answer to it: the server's, or the monitored model's own."""
    id: str | None = None
    """For a row of a table, the cell in its column of ids, if it has one."""
    place: str | None = None
    """For a row of a table, its file and its line."""


def tested_cases(registry: Registry, version: Version) -> list[Case]:
    """A sample of the version's stored test rows, with its answers. Empty if it has no stored predictions."""
    stored = registry.read_file(version, PREDICTIONS_FILE) or b""
    rows = map(json.loads, stored.splitlines())
    return sample(Case(row["source"], row["prediction"], bool(row.get("at_limit"))) for row in rows)


def traffic_cases(settings: DataSettings, model: str, predictor: Predictor) -> list[Case]:
    """The distinct texts to monitor: the latest in a server's records, newest first, or a sample of a table."""
    most = settings.max_eval_rows or MOST_ROWS
    if folder := record_folder(settings.path):
        return _recorded_cases(folder, model, most, preprocessor(settings.preprocess))
    manifest = predictor.manifest
    rows = InputFile(settings, TASKS[manifest.task].columns, manifest.inputs, manifest.llm_prompt).rows()
    preprocess = preprocessor(settings.preprocess)
    return sample((_case_of(row, preprocess) for row in rows if not has_broken_unicode(row.source)), most)


def _case_of(row: Row, preprocess: TextFunction) -> Case:
    """The case for a row of a table, with what lets a user find that row again."""
    ids = (str(cell) for name, cell in row.columns.items() if ID_NAME.fullmatch(name.strip()) and cell is not None)
    place = f"{preprocess(Path(row.file).name)}, line {row.line}"
    return Case(row.source, id=next(map(preprocess, ids), None), place=place)


def _recorded_cases(folder: Path, model: str, most: int, preprocess: TextFunction) -> list[Case]:
    """Up to `most` distinct, preprocessed texts from a server's records, newest first.

    An answer is kept only if `model` gave it, and to that very text: a server may have run without the function.
    """
    corrected_ids: set[str] = set()
    for path in files_of(folder, Feedback):
        corrected_ids.update(feedback.id for _, feedback in read_records(path, Feedback))

    cases: dict[int, Case] = {}
    for record in _newest_first(folder):
        source = preprocess(record.source)
        if source.strip():
            is_known = record.model == model and source == record.source and not record.withheld
            new = Case(source, record.text if is_known else None, record.cut_off, record, withheld=record.withheld)
            case = cases.setdefault(source_key(source), new)
            if record.id in corrected_ids:
                case.corrected = True
        if len(cases) == most:
            break
    return list(cases.values())


def sample(cases: Iterable[Case], most: int = MOST_ROWS) -> list[Case]:
    """Up to `most` cases with distinct, non-blank sources, chosen by their hashes.

    The memory that this takes does not grow with the number of cases.
    """
    kept: dict[int, Case] = {}
    for case in cases:
        if case.source.strip():
            # The hash's high bytes chose the row's split, so only its low bytes are random within a split.
            kept.setdefault(source_key(case.source) % 2**48, case)
        if len(kept) > 2 * most:
            kept = dict(sorted(kept.items())[:most])
    return [kept[key] for key in sorted(kept)[:most]]


def find_drift(predictor: Predictor, trained: list[Case], tested: list[Case], traffic: list[Case]) -> Drift:
    """The result of every drift check: the traffic's texts against `trained`, and its answers against `tested`.

    A model that writes text first answers those cases of the traffic that have no answer.
    """
    task = TASKS[predictor.manifest.task]
    known = [case.source for case in trained]
    new = [case.source for case in traffic]
    known_flags = [_has_unknown_tokens(predictor, text) for text in known]
    new_flags = [_has_unknown_tokens(predictor, text) for text in new]
    checks = [
        drift.check_length(known, new),
        drift.check_wording(known, new),
        drift.check_share("unknown_tokens", "texts with unknown tokens", known_flags, new_flags),
    ]

    if task.ability == "generate":
        _fill_in_answers(predictor, traffic)
        if tested:
            checks += _answer_checks(task, tested, traffic)

    # Only a server's records have ids and feedback, and they come newest first. Feedback takes time to arrive, so the
    # newer half can only seem better than it is.
    records = [case.record for case in traffic if case.record]
    if records:
        corrected = [case.corrected for case in traffic]
        checks.append(_check_rise("corrected", "newer answers that were corrected", corrected))

    withheld = [record.withheld for record in records] if records else [case.withheld for case in traffic]
    is_guarded = bool(predictor.manifest.guard) or any(withheld)
    # Each version has its own threshold, so a rise from one to the next is no drift.
    of_latest_version = [record.withheld for record in records if record.model == records[0].model]
    if is_guarded and len(of_latest_version) >= FEWEST_ROWS:
        checks.append(_check_rise("withheld", "newer answers that were withheld", of_latest_version))

    answered_by_fallback = [record.answered_by == "fallback" for record in records]
    return Drift(
        detected=any(check.detected for check in checks),
        checks=checks,
        unusual=_most_unusual(known, traffic),
        withheld=_percentage(withheld) if is_guarded else None,
        answered_by_fallback=_percentage(answered_by_fallback) if is_guarded and records else None,
    )


def _check_rise(name: str, counted: str, newest_first: list[bool]) -> DriftCheck:
    """The check on whether more of the flags are true in the newer half than in the older."""
    half = len(newest_first) // 2
    return drift.check_share(name, counted, before=newest_first[half:], now=newest_first[:half])


def _percentage(flags: list[bool]) -> float:
    """The percentage of the flags that are true."""
    return round(100 * sum(flags) / len(flags), 1)


def _most_unusual(known: list[str], traffic: list[Case]) -> list[Unusual]:
    """The few uncorrected texts of the traffic that are least like the known texts, the least similar first."""
    similarities = drift.similarities(known, [case.source for case in traffic])
    uncorrected = [
        (similarity, case) for similarity, case in zip(similarities, traffic, strict=True) if not case.corrected
    ]
    uncorrected.sort(key=lambda pair: pair[0])
    return [
        Unusual(
            source=case.source[:_SHOWN_CHARACTERS],
            similarity=round(similarity, 1),
            id=case.record.id if case.record else case.id,
            place=case.place,
            answer="" if case.withheld else (case.answer or "")[:_SHOWN_CHARACTERS],
            withheld=case.withheld,
        )
        for similarity, case in uncorrected[:_UNUSUAL_ROWS]
    ]


def _answer_checks(task: Task, tested: list[Case], traffic: list[Case]) -> Iterator[DriftCheck]:
    """Yields the checks on whether more answers are cut off, or unsupported, in the traffic than in the test rows."""

    def cut_off(cases: list[Case]) -> list[bool]:
        """For each case, whether its answer reached the length limit."""
        return [case.cut_off for case in cases]

    def unsupported(cases: list[Case]) -> list[bool]:
        """For each case, whether its answer has something that its source lacks."""
        return [bool(task.check_output(case.answer or "", case.source).unsupported) for case in cases]

    yield drift.check_share("cut_off", "answers that are cut off", cut_off(tested), cut_off(traffic))
    if task.stays_within_source:
        counted = "answers with a number or name that their text lacks"
        yield drift.check_share("unsupported", counted, unsupported(tested), unsupported(traffic))


def _fill_in_answers(predictor: Predictor, cases: list[Case]) -> None:
    """Runs the model on the cases that have no answer, and sets their `answer`, `cut_off` and `withheld`."""
    unanswered = [case for case in cases if case.answer is None]
    with progress_bar("Answering", len(unanswered)) as bar:
        outputs = predictor.run_with_drafts([case.source for case in unanswered], bar.update)
    for case, output in zip(unanswered, outputs, strict=True):
        case.answer = output.text
        case.cut_off = output.reached_limit
        case.withheld |= output.withheld


def _has_unknown_tokens(predictor: Predictor, text: str) -> bool:
    """Whether the beginning of the text, as far as the model reads it, has a token that the vocabulary lacks."""
    vocabulary = predictor.vocabulary
    beginning = vocabulary.beginning(text, predictor.manifest.source_limit)
    return vocabulary.tokenizer.unk_token_id in vocabulary.encode([beginning])[0]


def _newest_first(folder: Path) -> Iterator[Answer]:
    """Yields a server's recorded answers, newest first, up to `_MOST_ANSWERS_PER_DAY` of each day."""
    day_of_file = files_of(folder, Answer)
    for _, paths in groupby(reversed(day_of_file), day_of_file.get):
        answers = (answer for path in paths for _, answer in read_records(path, Answer))
        yield from heapq.nlargest(_MOST_ANSWERS_PER_DAY, answers, key=lambda answer: answer.time)
