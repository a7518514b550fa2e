"""Many requests to one endpoint: a few at once, sent again when they fail, and never more than a cap."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from multiprocessing.pool import ThreadPool  # unlike an executor's, its threads let Ctrl-C end the process at once
from typing import Any, TypeVar

from .. import log
from ..errors import GistlineError, InputError
from .client import Body, Cause, ChatClient, Completion, RequestFailed

Item = TypeVar("Item")
Result = TypeVar("Result")

FIRST_WAIT, LONGEST_BACKOFF = 0.5, 16
"""The seconds before a failed request is sent again. They double with each failure."""
_ATTEMPTS = {Cause.SERVER_ERROR: 4, Cause.UNREACHABLE: 4, Cause.TIMED_OUT: 2}
_MOST_FAILURES_IN_A_ROW = 8
_MOST_PAUSES_IN_A_ROW = 15
_LONGEST_RETRY_AFTER = 900
_LONGEST_SILENT_PAUSE = 5
_HEAD_START = 5
"""The seconds for which the first request has the endpoint to itself, so that a wrong key costs only that one."""


class CapReached(InputError):
    """A request was not sent, because the job has sent as many as it may."""


class ChatJob:
    """The requests of one job, and what they have shown of the endpoint.

    A request that fails for good raises `RequestFailed`, and the job can go on. Any other error ends the job.
    """

    def __init__(self, client: ChatClient, max_requests: int | None = None, requests: int = 0) -> None:
        self.client = client
        self.requests = requests
        """The HTTP requests sent so far, whatever came of them."""
        self._max_requests = max_requests
        self._lock = threading.Lock()
        self._has_answered = False
        self._failures = 0
        self._pauses = 0
        self._paused_until = 0.0
        self._refused_keys: frozenset[str] = frozenset()
        self._ended = threading.Event()
        self._error: BaseException | None = None

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], concurrency: int) -> list[Result]:
        """The function's result for each item, in order. The function sends its requests with `complete`.

        After an error no request is started, and it is raised once those under way have ended.
        """

        def result_for(item: Item) -> Any:
            try:
                return function(item)
            except Exception as error:
                return self._end(error)

        with ThreadPool(concurrency) as threads:
            try:
                first = threads.map_async(result_for, items[:1])
                first.wait(0 if self._has_answered else _HEAD_START)
                rest = threads.map(result_for, items[1:], chunksize=1)
                results = first.get() + rest
            except KeyboardInterrupt as interruption:
                self._end(interruption)
        if self._error:
            raise self._error
        return results

    def complete(self, body: Body) -> Completion:
        """The answer to a request. If the model refuses `temperature` or `max_tokens`, the job does without."""
        refused = self._refused_keys
        while True:
            accepted = _without(body, refused)
            try:
                completion = self._with_retries(self.client.complete, accepted)
            except RequestFailed as failure:
                if not accepted.keys() & failure.keys:
                    raise
                refused |= accepted.keys() & failure.keys
            else:
                self._refused_keys |= refused
                return completion

    def models(self) -> list[str]:
        """The names of the models that the endpoint lists."""
        return self._with_retries(self.client.models)

    def _with_retries(self, request: Callable[..., Result], *arguments: Any) -> Result:
        """The result of a request, which is sent again while the endpoint is busy, and a few times if it fails."""
        attempts = 0
        not_before = 0.0
        while True:
            self._take_turn(not_before)
            try:
                result = request(*arguments)
            except RequestFailed as failure:
                if failure.cause == Cause.BUSY:
                    self._pause(failure)
                else:
                    attempts += 1
                    self._check_worth_retrying(failure, attempts)
                    not_before = time.monotonic() + _backoff(attempts)
            else:
                with self._lock:
                    self._has_answered, self._failures, self._pauses = True, 0, 0
                return result

    def _take_turn(self, not_before: float) -> None:
        """Waits until a request may be sent, and counts it. Raises an error instead if the job is over."""
        while not self._ended.is_set():
            with self._lock:
                if self._max_requests is not None and self.requests >= self._max_requests:
                    raise CapReached(f"{self.client.address} has been sent as many requests as it may.")
                wait = max(not_before, self._paused_until) - time.monotonic()
                if wait <= 0:
                    self.requests += 1
                    return
            self._ended.wait(wait)
        raise GistlineError("The job has ended.")

    def _pause(self, failure: RequestFailed) -> None:
        """Holds back every thread for as long as a busy endpoint asks. Raises an error if waiting is of no use."""
        with self._lock:
            now = time.monotonic()
            is_new = now >= self._paused_until  # requests that were under way tell of the same limit
            if is_new:
                self._pauses += 1
            seconds = _backoff(self._pauses) if failure.retry_after is None else max(failure.retry_after, FIRST_WAIT)
            if seconds > _LONGEST_RETRY_AFTER:
                raise GistlineError(f"{failure} It asks to wait {seconds / 60:,.0f} minutes.")
            if self._pauses > _MOST_PAUSES_IN_A_ROW:
                raise GistlineError(f"{failure} It has done so after each of {_MOST_PAUSES_IN_A_ROW} pauses.")
            self._paused_until = max(self._paused_until, now + seconds)
        if is_new and seconds > _LONGEST_SILENT_PAUSE:
            log.info(f"{failure} Waiting {seconds:.0f} seconds.")

    def _check_worth_retrying(self, failure: RequestFailed, attempts: int) -> None:
        """Raises the failure if this request is to be given up, and another error if the whole job is."""
        if failure.cause == Cause.FORBIDDEN and not self._has_answered:
            raise InputError(str(failure))
        if failure.cause not in _ATTEMPTS:
            raise failure

        is_last = attempts >= _ATTEMPTS[failure.cause]
        if failure.cause == Cause.UNREACHABLE and (is_last or not self._has_answered):
            raise GistlineError(str(failure))
        if is_last:
            with self._lock:
                self._failures += 1
                if self._failures >= _MOST_FAILURES_IN_A_ROW:
                    raise GistlineError(f"{failure} It has failed for {_MOST_FAILURES_IN_A_ROW} texts in a row.")
            raise failure

    def _end(self, error: BaseException) -> None:
        """Ends the job with this error, unless an earlier one has."""
        with self._lock:
            self._error = self._error or error
        self._ended.set()


def _backoff(failures: int) -> float:
    """The seconds to wait after this many failures."""
    return min(FIRST_WAIT * 2.0 ** (failures - 1), LONGEST_BACKOFF)


def _without(body: Body, refused_keys: Collection[str]) -> dict[str, Any]:
    """The request without the refused keys. `max_tokens` first gives way to its newer name."""
    if "max_tokens" in refused_keys and "max_tokens" in body:
        body = {"max_completion_tokens": body["max_tokens"], **body}
    return {key: value for key, value in body.items() if key not in refused_keys}
