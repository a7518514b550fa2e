"""Answers queries, each with the version that was in use when it arrived."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from gistline_core.data.preprocessing import TextFunction
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.outputs import Output, OutputProblems
from gistline_core.inference.predictor import Predictor
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.messages import log
from gistline_core.serving.batcher import Abandoned, Batcher, Ticket
from gistline_core.serving.bodies import Query
from gistline_core.serving.limits import MAX_REQUESTS
from gistline_core.serving.llm_requests import LlmRequest, prompt_for
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.results import Reply, Result
from gistline_core.tasks import TASKS

if TYPE_CHECKING:
    from gistline_core.serving.fallback import Fallback

Value = TypeVar("Value")

_WOULD_BE_CUT = (
    "The answer is withheld, since the request's token limit or stop sequence would cut it short, "
    "and the guard's error rate is promised only for whole answers."
)


@dataclass(frozen=True)
class Served:
    """A loaded model version: its name, its predictor, and the function that its texts go through first."""

    name: str
    predictor: Predictor
    preprocess: TextFunction = str

    @property
    def name_without_path(self) -> str:
        """The name as anyone may see it: a model in a folder goes by that folder's name alone."""
        path = Path(self.name)
        return path.name if path.is_absolute() else self.name

    def warmed(self) -> Self:
        """Runs one trial prediction, and returns this same object.

        A model that loads but cannot answer then fails here, and not on a client's request.
        """
        self.predictor.run(["This is the first [MASK]."], max_new_tokens=2)
        return self


class Service:
    """Answers queries through a shared batcher, passes on what is withheld, and records the answers.

    `served` is the version for new requests. It may be replaced at any time.
    """

    def __init__(self, served: Served, recorder: Recorder | None = None, fallback: "Fallback | None" = None) -> None:
        self.served = served
        self.recorder = recorder
        self.fallback = fallback
        self.batcher = Batcher()
        self._threads = ThreadPoolExecutor(MAX_REQUESTS)

    async def answer(
        self, served: Served, query: Query, hang_up: Awaitable[Any], may_pass_on: bool, make_room: Callable[[], None]
    ) -> Reply:
        """The reply to a query. If `hang_up` completes first, its work is dropped and `Abandoned` is raised.

        `make_room` is called before it waits for the fallback, so that a slow one keeps no request from the model.
        """
        ticket = Ticket(served.predictor)
        hung_up = asyncio.ensure_future(hang_up)
        hung_up.add_done_callback(lambda _: self.batcher.abandon(ticket))
        try:
            # An abandoned request counts against the limits until its thread is done.
            reply = await self._in_thread(self._own_reply, served, ticket, query)
            if self.fallback and may_pass_on and any(result.output.withheld for result in reply.results):
                questions = await self._in_thread(_questions, served, query, reply)
                make_room()
                answers = await _unless_hung_up(self.fallback.answers(list(questions.values())), hung_up)
                reply = reply.with_fallback(dict(zip(questions, answers, strict=True)))
            return await self._in_thread(self._checked_and_recorded, served, query, reply)
        finally:
            hung_up.cancel()
            self.batcher.abandon(ticket)

    def close(self) -> None:
        """Waits for the requests in progress, and then stops the batcher."""
        self._threads.shutdown()
        self.batcher.close()

    async def _in_thread(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """The function's result, computed in a worker thread."""
        return await asyncio.wrap_future(self._threads.submit(function, *arguments))

    def _own_reply(self, served: Served, ticket: Ticket, query: Query) -> Reply:
        """The model's reply to a query, whose sources first go through the user's function."""
        manifest = served.predictor.manifest
        sources = [served.preprocess(source) for source in query.sources]
        decoding = query.decoding
        if query.most_tokens and query.most_tokens < manifest.decoding.max_new_tokens and not manifest.promise:
            decoding = decoding | {"max_new_tokens": query.most_tokens}
        outputs = self.batcher.queued(ticket).run(sources, **decoding)
        if ticket.abandoned:
            raise Abandoned

        if not manifest.promise:
            outputs = [_until_stop(output, query.stop, served.predictor.vocabulary) for output in outputs]
        results = []
        for source, output in zip(sources, outputs, strict=True):
            if manifest.promise and _would_be_cut(output, query):
                results.append(Result(source, replace(output, withheld=True).for_reader(), [_WOULD_BE_CUT]))
            else:
                results.append(Result(source, output, output.warnings))

        problems = OutputProblems.of(outputs, manifest)
        for warning in (*query.warnings, *problems.warnings(quote=False)):  # the log holds nothing of the users' texts
            log.warning(warning)
        return Reply(served.name, results, ticket.tokens_read, problems.warnings())

    def _checked_and_recorded(self, served: Served, query: Query, reply: Reply) -> Reply:
        """The reply with each result's finding and id. Without a recorder, the ids are random.

        The guard's own finding would not do here. The text may since have been cut at a stop sequence, or replaced by
        the fallback's, and the guard checks only as much of the source as the model read.
        """
        task = TASKS[served.predictor.manifest.task]
        results = []
        for result in reply.results:
            if self.recorder:
                may_teach = _is_worth_learning(result.output, served.predictor.manifest, query)
                answer_id = self.recorder.answered(served.name, result, served.preprocess, may_teach)
            else:
                answer_id = secrets.token_hex(12)
            results.append(replace(result, finding=task.check_output(result.text, result.source), id=answer_id))
        return replace(reply, results=results)


def _questions(served: Served, query: Query, reply: Reply) -> dict[int, tuple[str, LlmRequest]]:
    """For each row that is withheld, its source and the request for the fallback. Both are preprocessed."""
    questions = {}
    for row, result in enumerate(reply.results):
        if result.output.withheld:
            if query.llm_request:
                request = query.llm_request.masked(served.preprocess, query.sources[row])
            else:
                request = LlmRequest.about(result.source, prompt_for(served.predictor.manifest))
            questions[row] = result.source, request
    return questions


async def _unless_hung_up(work: Awaitable[Value], hung_up: asyncio.Future[Any]) -> Value:
    """The result of the work. If the client hangs up first, the work is cancelled and `Abandoned` is raised."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task, hung_up], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise Abandoned
        return task.result()
    finally:
        task.cancel()


def _is_worth_learning(output: Output, manifest: Manifest, query: Query) -> bool:
    """Whether a fallback's answer is fit to train on: the model was in doubt, and the request has no stop sequence."""
    return manifest.guard is not None and (output.confidence or 0) < manifest.guard.threshold and not query.stop


def _would_be_cut(output: Output, query: Query) -> bool:
    """Whether an output is longer than the client takes, or has one of its stop sequences."""
    is_too_long = query.most_tokens is not None and output.tokens > query.most_tokens
    return is_too_long or any(sequence in output.text for sequence in query.stop)


def _until_stop(output: Output, stop: Sequence[str], vocabulary: Vocabulary) -> Output:
    """The output up to the first of the stop sequences, or all of it if it has none."""
    starts = [output.text.index(sequence) for sequence in stop if sequence in output.text]
    if not starts:
        return output
    text = output.text[: min(starts)]
    (ids,) = vocabulary.encode([text], target=True)
    return replace(output, text=text, tokens=len(ids), reached_limit=False)
