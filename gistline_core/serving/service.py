"""From a query to its answers, by the version in use when it came."""

import asyncio
import secrets
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

from gistline_core.data.preprocessing import TextFunction
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.outputs import Output, OutputProblems
from gistline_core.inference.predictor import Predictor
from gistline_core.messages import log
from gistline_core.serving.batcher import Abandoned, Batcher, Ticket
from gistline_core.serving.bodies import Query
from gistline_core.serving.limits import MAX_REQUESTS
from gistline_core.serving.recorder import Recorder
from gistline_core.tasks import TASKS


@dataclass(frozen=True)
class Served:
    name: str
    predictor: Predictor
    preprocess: TextFunction = str

    def warmed(self) -> Self:
        """A model that loads but cannot answer fails here, and not on a client."""
        self.predictor.run(["This is the first [MASK]."], max_new_tokens=2)
        return self


@dataclass(frozen=True)
class Result:
    id: str
    output: Output
    finding: Finding

    def as_json(self) -> dict[str, Any]:
        """The result as `POST /predict` gives it."""
        return {
            "id": self.id,
            "text": self.output.text,
            "cut_off": self.output.reached_limit,
            "unsupported": self.finding.unsupported_texts,
            "unsupported_at": self.finding.unsupported,
        }


@dataclass(frozen=True)
class Reply:
    model: str
    results: list[Result]
    tokens_read: int
    warnings: list[str]

    @property
    def tokens_written(self) -> int:
        return sum(result.output.tokens for result in self.results)


class Service:
    def __init__(self, served: Served, recorder: Recorder | None = None) -> None:
        self.served, self.recorder, self.batcher = served, recorder, Batcher()
        self._threads = ThreadPoolExecutor(MAX_REQUESTS)

    async def answer(self, served: Served, query: Query, hang_up: Awaitable[Any]) -> Reply:
        ticket = Ticket(served.predictor)
        work = asyncio.wrap_future(self._threads.submit(self._answer, served, ticket, query))
        gone = asyncio.ensure_future(hang_up)
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                self.batcher.abandon(ticket)
            return await work  # an abandoned request keeps its place until its thread has let go of it
        finally:
            gone.cancel()
            self.batcher.abandon(ticket)

    def close(self) -> None:
        self._threads.shutdown()
        self.batcher.close()

    def _answer(self, served: Served, ticket: Ticket, query: Query) -> Reply:
        model, manifest = served.name, served.predictor.manifest
        sources = list(map(served.preprocess, query.sources(served.predictor)))
        outputs = self.batcher.queued(ticket).run(sources, **query.decoding(manifest.decoding))
        if ticket.abandoned:
            raise Abandoned
        results = []
        for source, output in zip(sources, outputs, strict=True):
            finding = TASKS[manifest.task].check_output(output.text, source)
            recorded = self.recorder and self.recorder.answered(model, source, output)
            results.append(Result(recorded or secrets.token_hex(12), output, finding))
        problems = OutputProblems.of(outputs, manifest)
        for warning in problems.warnings(quote=False):  # the log holds nothing of the users' texts
            log.warning(warning)
        return Reply(model, results, ticket.tokens_read, problems.warnings())
