"""Answers queries, each with the version that was in use when it arrived."""

import asyncio
import secrets
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

from gistline_core.data.preprocessing import TextFunction
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.outputs import Output, OutputProblems
from gistline_core.inference.predictor import Predictor
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.messages import log
from gistline_core.serving.batcher import Abandoned, Batcher, Ticket
from gistline_core.serving.bodies import Query
from gistline_core.serving.limits import MAX_REQUESTS
from gistline_core.serving.recorder import Recorder
from gistline_core.tasks import TASKS


@dataclass(frozen=True)
class Served:
    """A loaded model version: its name, its predictor, and the function that its texts go through first."""

    name: str
    predictor: Predictor
    preprocess: TextFunction = str

    def warmed(self) -> Self:
        """Runs one trial prediction, and returns this same object.

        A model that loads but cannot answer then fails here, and not on a client's request.
        """
        self.predictor.run(["This is the first [MASK]."], max_new_tokens=2)
        return self


@dataclass(frozen=True)
class Result:
    """The answer to one input: the id that takes feedback, the model's output, and its faithfulness finding."""

    id: str | None
    """None if the server should have recorded the answer, and could not."""
    output: Output
    finding: Finding


@dataclass(frozen=True)
class Reply:
    """The answer to one query: the version's name, a result for each input, the tokens read, and any warnings."""

    model: str
    results: list[Result]
    tokens_read: int
    warnings: list[str]

    @property
    def tokens_written(self) -> int:
        """The number of tokens in all outputs together."""
        return sum(result.output.tokens for result in self.results)


class Service:
    """Answers queries through a shared batcher, and records the answers if it has a recorder.

    `served` is the version for new requests. It may be replaced at any time.
    """

    def __init__(self, served: Served, recorder: Recorder | None = None) -> None:
        self.served = served
        self.recorder = recorder
        self.batcher = Batcher()
        self._threads = ThreadPoolExecutor(MAX_REQUESTS)

    async def answer(self, served: Served, query: Query, hang_up: Awaitable[Any]) -> Reply:
        """The reply to a query, computed in a worker thread.

        If `hang_up` completes first, the queued work is dropped and `Abandoned` is raised.
        """
        ticket = Ticket(served.predictor)
        work = asyncio.wrap_future(self._threads.submit(self._answer, served, ticket, query))
        hung_up = asyncio.ensure_future(hang_up)
        try:
            await asyncio.wait([work, hung_up], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                self.batcher.abandon(ticket)
            return await work  # an abandoned request counts against the limits until its thread is done
        finally:
            hung_up.cancel()
            self.batcher.abandon(ticket)

    def close(self) -> None:
        """Waits for the requests in progress, and then stops the batcher."""
        self._threads.shutdown()
        self.batcher.close()

    def _answer(self, served: Served, ticket: Ticket, query: Query) -> Reply:
        """The reply to a query: preprocesses the sources, runs the model, and checks and records each output."""
        manifest = served.predictor.manifest
        sources = [served.preprocess(source) for source in query.sources]
        outputs = self.batcher.queued(ticket).run(sources, **query.decoding)
        if ticket.abandoned:
            raise Abandoned
        outputs = [_until_stop(output, query.stop, served.predictor.vocabulary) for output in outputs]

        results = []
        for source, output in zip(sources, outputs, strict=True):
            finding = TASKS[manifest.task].check_output(output.text, source)
            results.append(Result(self._answer_id(served.name, source, output), output, finding))

        problems = OutputProblems.of(outputs, manifest)
        for warning in (*query.warnings, *problems.warnings(quote=False)):  # the log holds nothing of the users' texts
            log.warning(warning)
        return Reply(served.name, results, ticket.tokens_read, problems.warnings())

    def _answer_id(self, model: str, source: str, output: Output) -> str | None:
        """Records the answer and returns its id, or None if that fails. Without a recorder, the id is random."""
        return self.recorder.answered(model, source, output) if self.recorder else secrets.token_hex(12)


def _until_stop(output: Output, stop: Sequence[str], vocabulary: Vocabulary) -> Output:
    """The output up to the first of the stop sequences, or all of it if it has none."""
    starts = [output.text.index(sequence) for sequence in stop if sequence in output.text]
    if not starts:
        return output
    text = output.text[: min(starts)]
    (ids,) = vocabulary.encode([text], target=True)
    return replace(output, text=text, tokens=len(ids), reached_limit=False)
