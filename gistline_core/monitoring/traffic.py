"""Holds a model's recent traffic, or any table of texts, against its own data."""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from gistline_core.batch.input_file import InputFile
from gistline_core.config import DataSettings
from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.data.server_records import Answer, Feedback, files_of, read_records, record_folder
from gistline_core.data.source_hashes import source_key
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import progress_bar
from gistline_core.monitoring import drift
from gistline_core.monitoring.drift import Drift, DriftCheck, Unusual
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version
from gistline_core.scoring.evaluation import PREDICTIONS_FILE
from gistline_core.tasks import TASKS

MOST_ROWS, FEWEST_ROWS = 1000, 10
_UNUSUAL_ROWS, _SHOWN_CHARACTERS = 10, 2000


@dataclass
class Case:
    """A text, with the model's answer once that is known."""

    source: str
    answer: str | None = None
    cut_off: bool = False
    id: str | None = None
    corrected: bool = False


def tested_cases(registry: Registry, version: Version) -> list[Case]:
    rows = map(json.loads, (registry.read_file(version, PREDICTIONS_FILE) or b"").splitlines())
    return sample(Case(row["source"], row["prediction"], bool(row.get("at_limit"))) for row in rows)


def traffic_cases(settings: DataSettings, model: str, predictor: Predictor) -> list[Case]:
    """Of records the latest, newest first; of a table a sample. A text that came twice counts once."""
    most, manifest = settings.max_eval_rows or MOST_ROWS, predictor.manifest
    if not (folder := record_folder(settings.path)):
        rows = InputFile(settings, TASKS[manifest.task].columns, manifest.inputs).rows()
        return sample((Case(row.source) for row in rows if not has_broken_unicode(row.source)), most)
    corrected = {one.id for path in files_of(folder, Feedback) for _, one in read_records(path, Feedback)}
    cases: dict[int, Case] = {}
    for one in _newest_first(folder):
        if one.source.strip():
            answer = one.text if one.model == model else None
            case = cases.setdefault(source_key(one.source), Case(one.source, answer, one.cut_off, one.id))
            case.corrected |= one.id in corrected
        if len(cases) == most:
            break
    return list(cases.values())


def sample(cases: Iterable[Case], most: int = MOST_ROWS) -> list[Case]:
    """Distinct texts, chosen by their hashes, in memory that does not grow with the rows."""
    kept: dict[int, Case] = {}
    for case in cases:
        if case.source.strip():
            kept.setdefault(source_key(case.source) % 2**48, case)  # the high bytes chose its split
        if len(kept) > 2 * most:
            kept = dict(sorted(kept.items())[:most])
    return [kept[key] for key in sorted(kept)[:most]]


def find_drift(predictor: Predictor, trained: list[Case], tested: list[Case], traffic: list[Case]) -> Drift:
    known, new = ([case.source for case in cases] for cases in (trained, traffic))
    unknown = ([_has_unknown_tokens(predictor, text) for text in texts] for texts in (known, new))
    checks = [
        drift.check_length(known, new),
        drift.check_wording(known, new),
        drift.check_share("unknown_tokens", "with unknown tokens", *unknown),
        *_answer_checks(predictor, tested, traffic),
    ]
    if traffic[0].id:  # feedback takes time to come, so the newer half can only seem better than it is
        corrected, half = [case.corrected for case in traffic], len(traffic) // 2
        checks.append(drift.check_share("corrected", "corrected", corrected[half:], corrected[:half]))
    unlabelled = [pair for pair in zip(drift.similarities(known, new), traffic, strict=True) if not pair[1].corrected]
    unusual = [
        Unusual(source=case.source[:_SHOWN_CHARACTERS], similarity=round(similarity, 1), id=case.id)
        for similarity, case in sorted(unlabelled, key=lambda pair: pair[0])[:_UNUSUAL_ROWS]
    ]
    return Drift(detected=any(check.detected for check in checks), checks=checks, unusual=unusual)


def _answer_checks(predictor: Predictor, tested: list[Case], traffic: list[Case]) -> Iterator[DriftCheck]:
    task = TASKS[predictor.manifest.task]
    if not tested or task.ability != "generate":
        return
    unanswered = [case for case in traffic if case.answer is None]
    with progress_bar("Answering", len(unanswered)) as bar:
        outputs = predictor.run([case.source for case in unanswered], bar.update)
    for case, output in zip(unanswered, outputs, strict=True):
        case.answer, case.cut_off = output.text, output.reached_limit
    yield drift.check_share("cut_off", "cut off", *([case.cut_off for case in cases] for cases in (tested, traffic)))
    if task.stays_within_source:
        flags = (
            [bool(task.check_output(one.answer or "", one.source).unsupported) for one in cases]
            for cases in (tested, traffic)
        )
        yield drift.check_share("unsupported", "unsupported", *flags)


def _has_unknown_tokens(predictor: Predictor, text: str) -> bool:
    vocabulary = predictor.vocabulary
    read = vocabulary.beginning(text, predictor.manifest.source_limit)
    return vocabulary.tokenizer.unk_token_id in vocabulary.encode([read])[0]


def _newest_first(folder: Path) -> Iterator[Answer]:
    days = files_of(folder, Answer)
    for _, paths in groupby(reversed(days), days.get):
        answers = (one for path in paths for _, one in read_records(path, Answer))
        yield from heapq.nlargest(10 * MOST_ROWS, answers, key=lambda one: one.time)
