"""Finds the answers of a teacher that the rules or the judge object to."""

from collections.abc import Mapping

from gistline_core.batch.spool import chunks
from gistline_core.batch.teacher.cache import StoredDict
from gistline_core.batch.teacher.pins import TeacherPin
from gistline_core.files import hash_values
from gistline_core.inference.device import Device
from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.messages import progress_bar
from gistline_core.scoring.judge_pins import can_read, name_of, open_judge

_ROWS_AT_ONCE = 8


def doubted(summaries: Mapping[str, str], pin: TeacherPin, device: Device | None) -> set[str]:
    """The sources whose summaries are doubtful. The judge reads only those that pass the rules, and each only once."""
    if not pin.checks_answers:
        return set()
    by_rules = _doubted_by_rules(summaries)
    if not pin.judge:
        return by_rules

    opinions = StoredDict(f"doubts-{hash_values(name_of(pin.judge))}")
    keys = {source: hash_values(source, summary) for source, summary in summaries.items() if source not in by_rules}
    unread = [
        source for source, key in keys.items() if key not in opinions and can_read(pin.score, source, summaries[source])
    ]
    if unread:
        judge = open_judge(pin.judge, device)
        with progress_bar("Judging", len(unread)) as bar:
            for sources in chunks(unread, _ROWS_AT_ONCE):
                findings = zip(sources, judge.findings(sources, [summaries[one] for one in sources]), strict=True)
                opinions.remember({keys[source]: finding.doubted_by_judge for source, finding in findings})
                bar.update(len(sources))
    return by_rules | {source for source, key in keys.items() if opinions.get(key)}


def known_to_be_doubted(summaries: Mapping[str, str], pin: TeacherPin) -> set[str]:
    """The sources whose summaries the rules object to, or any judge already has. No judge is loaded."""
    if not pin.checks_answers:
        return set()
    doubts = {key for opinions in StoredDict.all_named("doubts-*") for key, doubt in opinions.items() if doubt}
    by_judges = {source for source, summary in summaries.items() if hash_values(source, summary) in doubts}
    return by_judges | _doubted_by_rules(summaries)


def _doubted_by_rules(summaries: Mapping[str, str]) -> set[str]:
    return {source for source, summary in summaries.items() if check_summary(summary, source).unsupported}
