"""Tells an LLM's log from other tables, by its first records."""

from typing import Any

from gistline_core.config import DataSettings
from gistline_core.data.readers import chats
from gistline_core.data.readers.columns import LABEL_CHARACTERS, Columns, ColumnSpec
from gistline_core.data.readers.llm_logs.calls import Call, calls_in, is_batch_result
from gistline_core.data.readers.llm_logs.fields import key_of, names_response
from gistline_core.data.readers.llm_logs.pairs import ANSWER, TEXT
from gistline_core.data.readers.origin import WRITTEN_BY
from gistline_core.data.readers.record import Record

_TRACE_KEYS = {"traceid", "runtype", "resourcespans", "scopespans", "spans", "context"}


def is_log(columns: Columns, head: list[Record], settings: DataSettings, spec: ColumnSpec) -> bool:
    """Whether a table's first records are an LLM's logs, and have no texts in other columns that fit or were named."""
    if "source" not in spec.roles or {*settings.sources} - {TEXT} or {*settings.targets} - {ANSWER}:
        return False
    if columns.find(WRITTEN_BY) or columns.find("instruction"):
        return False
    records = [chats.with_messages_unpacked(record) for record in head if record.cells]
    calls = [calls_in(record.cells) for record in records]

    for names in spec.expected(settings):
        fitting = [column for name in names if (column := columns.find(name))]
        if len(fitting) == len(names) and names != ("source",):
            answered = [call for found in calls for call in found if call.is_measured and call.answer]
            if settings.sources or not _only_describe(columns, fitting, answered):
                return False

    dotted = (column.split(".") for column in Columns(columns.table, records).cells)
    message_lists = {outer for outer, *inner in dotted if inner == ["role"]}
    logged = sum(
        is_batch_result(record.cells) or any(_is_logged(call, record.cells, message_lists) for call in found)
        for record, found in zip(records, calls, strict=True)
    )
    is_trace = any(key_of(name) in _TRACE_KEYS for record in records for name in record.cells)
    return 2 * logged >= len(records) > 0 or (logged > 0 and is_trace)


def _only_describe(columns: Columns, fitting: list[str], calls: list[Call]) -> bool:
    """Whether columns such as `source` and `target` only describe the calls: they hold tags, or repeat a call."""
    source, *targets = (str(columns.sample(column)).strip() for column in fitting)
    are_tags = columns.median_characters(fitting[0]) < LABEL_CHARACTERS
    repeated = (call for call in calls if call.answer.strip() in targets)
    return bool(calls) and (are_tags or any(source in turn.text for call in repeated for turn in call.turns))


def _is_logged(call: Call, cells: dict[str, Any], message_lists: set[str]) -> bool:
    """Whether a call is of a log, and not of data for fine-tuning.

    Such data has its messages in columns of their own too. It measures nothing, and its answer is one of the messages.
    """
    if call.is_measured or not message_lists:
        return True
    has_response = any(cell and names_response(key_of(name)) for name, cell in cells.items())
    return has_response and message_lists == {"messages"} and not chats.ends_with_answer(cells.get("messages"))
