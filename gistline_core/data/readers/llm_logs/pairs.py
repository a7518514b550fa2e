"""Turns a log's records into pairs of a text and an answer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

from gistline_core.data.readers import chats
from gistline_core.data.readers.columns import ColumnSpec
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.llm_answers import clean_answer, is_refusal
from gistline_core.data.readers.llm_logs.batches import AMBIGUOUS, NO_REQUEST, Batches
from gistline_core.data.readers.llm_logs.calls import CUSTOM_ID, NO_RESPONSE, Call, calls_in, is_batch_result
from gistline_core.data.readers.llm_logs.layout import ANOTHER_PROMPT, RequestLayout
from gistline_core.data.readers.llm_logs.outcomes import REASONS
from gistline_core.data.readers.llm_logs.shared_prompt import have_instructions, sample_of
from gistline_core.data.readers.origin import BOOKKEEPING, WRITTEN_BY, Origin
from gistline_core.data.readers.reading_log import MANY_LEFT_OUT, ReadingLog
from gistline_core.data.readers.record import EMPTY_ROW, Record
from gistline_core.data.readers.replayable import Replayable
from gistline_core.inference.endings import BadEnding
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.turns import Chat

TEXT, ANSWER = "text", "answer"
"""The columns of a log's rows."""
NOT_A_CALL = "not a call to an LLM"
ATTACHMENT = "request with an image or a file"
OTHER_SPLIT = "request of another split"
"""Marks a request that is read only so that its result goes to no other."""

_SEPARATE_BATCHES = "Put each batch's requests and results into a folder of their own."
_NOT_FOR_A_TEACHER = (ANOTHER_PROMPT, chats.LONG_CONVERSATION, ATTACHMENT, AMBIGUOUS)
"""Such a request is of another job, or has an answer that only needs to be found."""

Logged = tuple[Record, Call | None]
"""A record without its cells, and its call. One without a call is marked as left out."""


def pair_records(file: DataFile, records: Iterable[Record], spec: ColumnSpec, reading: ReadingLog) -> Iterator[Record]:
    """A record with the cells `TEXT` and `ANSWER` for each request. The prompt goes into `reading`.

    Where targets are needed, a request without a usable answer is marked as left out, unless none has a response.
    """
    logged = Replayable(_logged(records))
    counts = _CallCounts.of(call for _, call in logged if call)
    if not counts.calls:
        raise file.error(None, "there are results of a batch, but no requests", "Give the folder that holds both.")
    layout = _layout(file, (Chat.of(call.turns) for _, call in logged if call and counts.is_read(call)), reading)
    needs_answers = spec.has_targets and not spec.targets_are_optional and counts.responses > 0

    def pairs() -> Iterator[Record]:
        reasons: Counter[str | None] = Counter()
        for record, call in logged:
            if not call or not counts.is_read(call):
                yield record._replace(left_out=record.left_out or NOT_A_CALL)
                continue
            cells, problem = _pair(counts.checked(call), layout, reading)
            reason = problem if needs_answers or (spec.has_targets and problem in _NOT_FOR_A_TEACHER) else None
            reasons[reason] += 1
            yield record._replace(cells=cells, left_out=reason)
        _report(file, reasons)

    return pairs()


@dataclass
class _CallCounts:
    """How many calls of each kind a log has, which shows the records that are out of place in it."""

    calls: int = 0
    responses: int = 0
    bare_answers: int = 0
    outer_spans: int = 0

    @classmethod
    def of(cls, calls: Iterable[Call]) -> Self:
        """The counts for these calls."""
        counts = cls()
        for call in calls:
            counts.calls += 1
            counts.responses += call.problem != NO_RESPONSE
            counts.bare_answers += call.has_bare_answer
            counts.outer_spans += call.is_outer_span
        return counts

    def is_read(self, call: Call) -> bool:
        """Whether a call is read. The span around a call repeats it, without saying whether it was cut off."""
        return not call.is_outer_span or self.outer_spans == self.calls

    def checked(self, call: Call) -> Call:
        """The call, as a failure if it has a bare text where most have a response: that is an error's message."""
        is_error = call.has_bare_answer and 2 * self.bare_answers < self.responses
        return call._replace(problem=call.problem or REASONS[BadEnding.FAILED]) if is_error else call


def _logged(records: Iterable[Record]) -> Iterator[Logged]:
    """Each call, and each record that has none. A batch's requests come last, joined with their results."""
    with closing(Batches()) as batches:
        for record in records:
            place = record._replace(cells={})
            calls = calls_in(record.cells)
            if len(calls) == 1 and calls[0].problem == NO_RESPONSE and CUSTOM_ID in record.cells:
                batches.add_request(record, calls[0])
            elif record.left_out == OTHER_SPLIT:
                continue
            elif calls:
                yield from ((place, call) for call in calls)
            elif is_batch_result(record.cells):
                batches.add_result(record)
            else:
                reason = record.left_out or (NOT_A_CALL if any(record.cells.values()) else EMPTY_ROW)
                yield place._replace(left_out=reason), None

        for record in batches.pair():
            yield record._replace(cells={}, left_out=NO_REQUEST), None
        for record, call in batches.calls():
            if record.left_out != OTHER_SPLIT:
                yield record._replace(cells={}), call


def _layout(file: DataFile, requests: Iterable[Chat], reading: ReadingLog) -> RequestLayout:
    """The requests' layout. Its prompt becomes that of the reading, unless an earlier one is there."""
    known = LlmPrompt() if file.settings.prompt_is_off else reading.prompt
    sample = sample_of(requests)
    layout = RequestLayout.of(sample, known)
    found = layout.prompt
    if known and (known.before, known.after) != (found.before, found.after):
        outcome = " The prompt that they share is taken off instead." if found.surrounds_text else ""
        file.warn(f"most requests lack the prompt that came from data.prompt, the model or the first file.{outcome}")
    elif not file.settings.prompt_is_off:
        reading.keep_prompt(found, file.settings)
    if not known and have_instructions([layout.text_of(request)[0] for request in sample]):
        file.warn(
            "many texts still seem to hold instructions, perhaps for several jobs. "
            "Give the whole prompt of one job with --set data.prompt."
        )
    return layout


def _pair(call: Call, layout: RequestLayout, reading: ReadingLog) -> tuple[dict[str, Any], str | None]:
    """The call's cells, and the reason why they have no answer if that is so."""
    request = Chat.of(call.turns)
    text, has_prompt = layout.text_of(request)
    answer = clean_answer(call.answer, text)
    problem = call.problem or (REASONS[BadEnding.REFUSED] if is_refusal(answer) else None)
    if layout.is_conversation(request):
        problem = chats.LONG_CONVERSATION
    elif not has_prompt:
        problem = ANOTHER_PROMPT
    elif call.has_attachment:
        problem = ATTACHMENT

    if problem:
        return {name: cell for name, cell in call.cells.items() if name not in BOOKKEEPING} | {TEXT: text}, problem
    reading.reasoning_blocks += chats.without_reasoning(call.answer, text) != call.answer
    return call.cells | {TEXT: text, ANSWER: answer, WRITTEN_BY: Origin.TEACHER.value}, None


def _report(file: DataFile, reasons: Counter[str | None]) -> None:
    """Warns if many requests are left out, and raises InputError if all are."""
    total, usable = reasons.total(), reasons.pop(None, 0)
    counts = ", ".join(f"{count:,} × {reason}" for reason, count in reasons.most_common())
    fix = _SEPARATE_BATCHES if AMBIGUOUS in reasons else ""
    if not usable:
        raise file.error(None, f"no request has a usable answer: {counts}", fix or "Give logs with whole answers.")
    if fix or total - usable > MANY_LEFT_OUT * total:
        file.warn(f"{total - usable:,} of {total:,} requests are left out: {counts}. {fix}".rstrip())
