"""What a logged record says about its answer: whether it is whole, and what it took."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from gistline_core.data.readers.llm_logs.fields import Field, key_of
from gistline_core.data.readers.origin import COMPLETION_TOKENS, LLM_MODEL, PROMPT_TOKENS, SECONDS
from gistline_core.inference.endings import BadEnding, bad_ending

REASONS = {
    BadEnding.CUT_OFF: "answer cut off",
    BadEnding.REFUSED: "answer refused",
    BadEnding.FAILED: "request failed",
    BadEnding.TOOL_CALL: "answer is a tool call",
}
"""What a request that is left out for its answer is counted as."""
LONGEST_SECONDS = 100
"""A duration without a unit is in milliseconds if it is over this."""

_FINISH_KEYS = ("finishreason", "finishreasons", "stopreason", "completionreason", "donereason", "blockreason")
_ERROR_KEYS = ("error", "errorstr", "errorcode", "errormessage", "exception")
_STATUS_KEYS = ("status", "statuscode", "responsestatus", "responsestatuscode", "httpstatus", "state", "level")
_FAILED_STATUS = re.compile(r"(statuscode)?error(ed)?|fail(ed|ure)|expired|cancell?ed|timeout|[45]\d\d(\.0)?")
_USERS_OWN = {"metadata", "properties", "requestproperties", "tags"}
_NOTHING = ("", "null", "none", "nan", "false", "0")

_MODEL_KEYS = ("model", "modelname", "responsemodel", "requestmodel", "providedmodelname", "modelid", "aimodel")
_TOKEN_KEYS = {
    PROMPT_TOKENS: ("prompttokens", "inputtokens", "inputtokencount", "prompttokencount", "tokensprompt", "requnits"),
    COMPLETION_TOKENS: (
        *("completiontokens", "outputtokens", "outputtokencount", "candidatestokencount"),
        *("tokenscompletion", "resunits"),
    ),
}
_USAGE_GROUPS = ("usage", "usagedetails", "tokencount", "tokens")
_USAGE_KEYS = {PROMPT_TOKENS: ("input", "prompt"), COMPLETION_TOKENS: ("output", "completion")}
_LIMIT_KEYS = ("maxtokens", "maxcompletiontokens", "maxoutputtokens")
_DURATIONS = ("latency", "duration", "responsetime", "delay", "elapsed", "executiontime", "executionduration")
_START_KEYS = ("starttime", "starttimeunixnano", "starttimens", "requestedat")
_END_KEYS = ("endtime", "endtimeunixnano", "endtimens", "receivedat")


class Outcome:
    """The plain values of a record, by their keys."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self._by_key: dict[str, list[Field]] = {}
        for field in fields:
            self._by_key.setdefault(field.key, []).append(field)

    def finish_reasons(self) -> list[str]:
        """Why the answer ended, in each place where the record says so."""
        incomplete = [field for field in self._at("reason") if "incompletedetails" in field.path]
        statuses = [field for field in self._at("status") if field.value == "incomplete"]
        fields = [*self._at(*_FINISH_KEYS), *incomplete, *statuses]
        return [key_of(field.value) for field in fields if isinstance(field.value, str) and _is_set(field.value)]

    def ending(self) -> BadEnding | None:
        """Why the answer is not whole, or None."""
        if self._has_failed():
            return BadEnding.FAILED
        types = {field.value for field in self._at("type") if field.in_response and isinstance(field.value, str)}
        if "refusal" in types or any(_is_set(field.value) for field in self._at("refusal")):
            return BadEnding.REFUSED
        finishes = self.finish_reasons()
        if ending := bad_ending(finishes):
            return ending
        calls = [field for field in self._at("toolcalls", "functioncall", "tooluse") if field.in_response]
        if types & {"tool_use", "tool_call", "function_call"} or any(_is_set(field.value) for field in calls):
            return BadEnding.TOOL_CALL
        # Some tools do not record why an answer ended.
        limit, written = self._number(*_LIMIT_KEYS), self._tokens(COMPLETION_TOKENS)
        return BadEnding.CUT_OFF if not finishes and limit and written and written >= limit else None

    def cells(self) -> dict[str, Any]:
        """The model's name, the tokens and the seconds, as far as the record has them."""
        models = (field.value for field in self._at(*_MODEL_KEYS) if isinstance(field.value, str) and field.value)
        cells = {LLM_MODEL: next(models, None), SECONDS: self._seconds()}
        cells |= {column: self._tokens(column) for column in _TOKEN_KEYS}
        return {column: cell for column, cell in cells.items() if cell is not None}

    def _at(self, *keys: str) -> list[Field]:
        return [field for key in keys for field in self._by_key.get(key, ())]

    def _has_failed(self) -> bool:
        def reported(fields: list[Field]) -> list[Any]:
            return [field.value for field in fields if not field.in_request and _USERS_OWN.isdisjoint(field.path)]

        statuses = self._at(*_STATUS_KEYS) + [field for field in self._at("type") if field.path == ("result", "type")]
        span_codes = [field.value for field in self._at("code") if field.path == ("status", "code")]
        return (
            any(map(_is_set, reported(self._at(*_ERROR_KEYS))))
            or any(_FAILED_STATUS.fullmatch(key_of(str(status)[:30])) for status in reported(statuses) + span_codes)
            or 2 in span_codes  # OpenTelemetry's code for an error
        )

    def _number(self, *keys: str) -> float | None:
        return _first_number(self._at(*keys))

    def _tokens(self, column: str) -> int | None:
        in_usage = [field for field in self._at(*_USAGE_KEYS[column]) if set(field.path[-2:-1]) & set(_USAGE_GROUPS)]
        count = _first_number(self._at(*_TOKEN_KEYS[column]) + in_usage)
        return None if count is None else int(count)

    def _seconds(self) -> float | None:
        if milliseconds := self._number(*(name + "ms" for name in _DURATIONS)):
            return milliseconds / 1000
        with_unit = (name + unit for name in (*_DURATIONS, "response") for unit in ("s", "sec", "seconds"))
        if seconds := self._number(*with_unit):
            return seconds
        start, end = (next(map(_timestamp, self._at(*keys)), None) for keys in (_START_KEYS, _END_KEYS))
        if start and end and end > start:
            return round(end - start, 3)
        duration = self._number(*_DURATIONS)
        return duration / 1000 if duration and duration > LONGEST_SECONDS else duration


def _is_set(value: Any) -> bool:
    """Whether a value says anything. A table spells an empty one in many ways."""
    if isinstance(value, dict):
        return any(map(_is_set, value.values()))
    return bool(value) and str(value).strip().lower() not in _NOTHING


def _first_number(fields: Iterable[Field]) -> float | None:
    """The first value that is a positive number, or spells one. Tools write 0 for what they have not measured."""
    for field in fields:
        try:
            number = float(field.value)
        except (TypeError, ValueError, OverflowError):
            continue
        if 0 < number < math.inf:
            return number
    return None


def _timestamp(field: Field) -> float | None:
    """The seconds since 1970 of a date, or of a count of seconds, milliseconds, microseconds or nanoseconds."""
    if count := _first_number([field]):
        while count > 1e11:
            count /= 1000
        return count
    try:
        return datetime.fromisoformat(str(field.value)).timestamp()
    except ValueError:
        return None
