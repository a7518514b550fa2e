"""The fallback: an LLM behind an OpenAI-compatible endpoint, which answers what the guard withholds."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from gistline_core.addresses import with_secrets
from gistline_core.config.fallback import FALLBACK_KEY_VARIABLE, FallbackSettings
from gistline_core.data.readers.llm_answers import usable_text
from gistline_core.errors import GistlineError, InputError
from gistline_core.inference.chat.answer import Answer
from gistline_core.inference.chat.client import AsyncChatClient, Cause, NotFound, RequestFailed
from gistline_core.messages import log
from gistline_core.serving import limits
from gistline_core.serving.callers import PASSED_ON_BY
from gistline_core.serving.llm_requests import LlmRequest

_OVERLOADED, _MISCONFIGURED = "overloaded", "misconfigured"


@dataclass(frozen=True)
class FallbackAnswer:
    """The fallback's answer to one text, or the reason why there is none."""

    text: str = ""
    failure: str | None = None
    """A word or two, such as `timed out`."""
    tokens_read: int = 0
    tokens_written: int = 0

    @classmethod
    def of(cls, completion: Answer, source: str) -> "FallbackAnswer":
        """The answer in a completion, without openings and reasoning, if it is whole and is no refusal."""
        text, failure = usable_text(completion, source)
        if failure:
            return cls(failure=failure)
        return cls(text, tokens_read=completion.prompt_tokens or 0, tokens_written=completion.completion_tokens or 0)


class Fallback:
    """Asks the LLM once about each text, within limits on time and on the number of requests.

    It works on the server's event loop, and so takes no thread from the model, and can stop at any moment.
    """

    def __init__(self, url: str, settings: FallbackSettings) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise InputError("--fallback takes the base URL of an OpenAI-compatible API, such as http://HOST:PORT/v1.")
        self.settings = settings
        self.server_id = secrets.token_hex(8)
        """What this server sends as `PASSED_ON_BY`, and so knows its own requests by."""
        self.client = AsyncChatClient(
            with_secrets(url), FALLBACK_KEY_VARIABLE, settings.timeout, {PASSED_ON_BY: self.server_id}
        )
        self.waiting = 0
        """The number of the server's requests that wait for the fallback."""
        self._calls = asyncio.Semaphore(limits.FALLBACK_CALLS)
        self._listing = asyncio.Lock()
        self._listed_models: list[str] | None = None
        self._last_warning = ""

    async def answers(self, questions: Sequence[tuple[str, LlmRequest]]) -> list[FallbackAnswer]:
        """An answer or a failure for each source and its request, after `fallback.timeout` at the latest."""
        if self.waiting >= limits.MAX_REQUESTS:
            self._warn(f"{self.waiting:,} requests are waiting for it already.")
            return [FallbackAnswer(failure=_OVERLOADED)] * len(questions)

        answers = [FallbackAnswer(failure=Cause.TIMED_OUT)] * len(questions)
        own_calls = asyncio.Semaphore(limits.FALLBACK_CALLS_OF_A_REQUEST)

        async def ask(row: int, source: str, request: LlmRequest) -> None:
            async with own_calls, self._calls:
                answers[row] = await self._answer(source, request)

        self.waiting += 1
        try:
            async with asyncio.timeout(self.settings.timeout), asyncio.TaskGroup() as tasks:
                for row, (source, request) in enumerate(questions):
                    tasks.create_task(ask(row, source, request))
        except TimeoutError:
            self._warn(f"{self.client.address} took more than {self.settings.timeout:g} seconds (fallback.timeout).")
        finally:
            self.waiting -= 1
        return answers

    async def _answer(self, source: str, request: LlmRequest) -> FallbackAnswer:
        """The answer to one request. A failure is logged, with its remedy if the operator has one."""
        try:
            completion = await self._complete(request)
        except GistlineError as error:
            failure = error.cause if isinstance(error, RequestFailed) else _MISCONFIGURED
            may_lack_model = failure in (_MISCONFIGURED, Cause.REJECTED) and not self.settings.model
            self._warn(f"{error} To name the LLM's model, set fallback.model." if may_lack_model else str(error))
            return FallbackAnswer(failure=failure)
        self._last_warning = ""
        return FallbackAnswer.of(completion, source)

    async def _complete(self, request: LlmRequest) -> Answer:
        """The LLM's completion, in the client's own protocol if the endpoint has that."""
        model = self.settings.model or request.chat.get("model") or await self._only_model()
        named = {"model": model} if model else {}
        if request.response:
            with suppress(NotFound):
                return await self.client.respond(request.response | named)
        return await self.client.complete(request.chat | named)

    async def _only_model(self) -> str | None:
        """The endpoint's model if it lists just one. Otherwise None, since some endpoints need no name."""
        async with self._listing:
            if self._listed_models is None:
                try:
                    self._listed_models = await self.client.models()
                except RequestFailed:  # It may be back for the next text.
                    return None
                except InputError:
                    self._listed_models = []
        return self._listed_models[0] if len(self._listed_models) == 1 else None

    def _warn(self, cause: str) -> None:
        """Logs why the fallback gave no answer, unless that was also the reason last time."""
        if cause != self._last_warning:
            log.warning(f"The fallback gave no answer: {cause}")
        self._last_warning = cause
