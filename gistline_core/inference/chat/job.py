"""Many requests to one endpoint: a few at once, sent again when they fail, and never more than a cap."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool  # unlike an executor's, its threads let Ctrl-C end the process at once
from typing import Any, TypeVar

from .. import log
from ..errors import GistlineError, InputError
from .answer import Answer
from .client import LIMIT_KEYS, Body, Cause, ChatClient, NotFound, RequestFailed

Item = TypeVar("Item")
Result = TypeVar("Result")

FIRST_WAIT, LONGEST_BACKOFF = 0.5, 16
"""The seconds before a failed request is sent again. They double with each failure."""
_ATTEMPTS = {Cause.SERVER_ERROR: 4, Cause.GARBLED: 4, Cause.UNREACHABLE: 4, Cause.TIMED_OUT: 2}
_MAY_BE_THE_SETUP = (Cause.FORBIDDEN, Cause.GARBLED)
"""The causes that point to a wrong key or address if the endpoint has never answered, and otherwise to one text."""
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

    def __init__(
        self, client: ChatClient, max_requests: int | None = None, requests: int = 0, has_worked: bool = False
    ) -> None:
        """`requests` have been sent already. `has_worked` says that the endpoint has answered an earlier job."""
        self.client = client
        self.requests = requests
        """The HTTP requests sent so far, whatever came of them."""
        self._max_requests = max_requests
        self._lock = threading.Lock()
        self._has_worked = has_worked
        """Whether the endpoint has answered this job or an earlier one."""
        self._has_answered = False
        """Whether the endpoint has answered this job."""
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
                self._end(error)
                return None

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

    def complete(self, body: Body, required: Collection[str] = (), has_failed: bool = False) -> Answer:
        """The answer to a request. If the model refuses `temperature` or `max_tokens`, the job does without.

        It ends instead if that key is `required`. A request that `has_failed` in an earlier job says nothing of the
        endpoint by failing again.
        """
        refused = self._refused_keys
        unfitting: frozenset[str] = frozenset()  # the limit, if it leaves no room for this one text
        while True:
            accepted = _without(body, refused | unfitting)
            try:
                answer = self._with_retries(partial(self.client.complete, accepted), has_failed and self._has_worked)
            except RequestFailed as failure:
                blamed = accepted.keys() & failure.keys
                if blamed and failure.cause != Cause.TOO_LONG:
                    refused |= blamed
                    self._check_kept(required, _without(body, refused))
                elif blamed and set(LIMIT_KEYS).isdisjoint(required):
                    unfitting = frozenset(LIMIT_KEYS)
                else:
                    raise
            else:
                self._refused_keys |= refused
                return answer

    def models(self) -> list[str]:
        """The names of the models that the endpoint lists."""
        return self._with_retries(self.client.models)

    def _check_kept(self, required: Collection[str], body: Body) -> None:
        """Raises InputError if a request has lost a required key. The limit of tokens may have either name."""
        has_limit = not body.keys().isdisjoint(LIMIT_KEYS)
        for key in required:
            if key not in body and not (key in LIMIT_KEYS and has_limit):
                raise InputError(f"{self.client.address} refuses {key}.\nTake that key out of teacher.options.")

    def _with_retries(self, request: Callable[[], Result], may_fail: bool = False) -> Result:
        """The result of a request, which is sent again while the endpoint is busy, and a few times if it fails."""
        attempts = 0
        not_before = 0.0
        while True:
            self._take_turn(not_before)
            try:
                result = request()
            except NotFound as error:
                if not (self._has_answered or may_fail):
                    raise
                failure = RequestFailed(str(error), Cause.SERVER_ERROR)  # such as a gateway's, while a model restarts
            except RequestFailed as error:
                failure = error
            else:
                with self._lock:
                    self._has_answered = self._has_worked = True
                    self._failures = self._pauses = 0
                return result

            if failure.cause == Cause.BUSY:
                self._pause(failure)
                continue
            attempts += 1
            is_last = attempts >= _ATTEMPTS.get(failure.cause, 1)
            if failure.cause == Cause.UNREACHABLE and (is_last or not self._has_answered):
                raise GistlineError(str(failure))
            if is_last:
                if not may_fail:
                    self._count(failure)
                raise failure
            not_before = time.monotonic() + _backoff(attempts)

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
                raise GistlineError(f"{failure} It was still busy after {_MOST_PAUSES_IN_A_ROW} pauses. Try later.")
            self._paused_until = max(self._paused_until, now + seconds)
        if is_new and seconds > _LONGEST_SILENT_PAUSE:
            log.info(f"{failure} Waiting {seconds:.0f} seconds.")

    def _count(self, failure: RequestFailed) -> None:
        """Counts a request that is given up against the endpoint, and ends the job if the others would fail too."""
        if failure.cause in (Cause.TOO_LONG, Cause.REJECTED):
            return
        with self._lock:
            self._failures += 1
            is_streak = self._failures >= _MOST_FAILURES_IN_A_ROW
        if failure.cause in _MAY_BE_THE_SETUP and (is_streak or not self._has_worked):
            self._end(InputError(str(failure)))
        elif is_streak:
            self._end(GistlineError(f"{failure} It has failed for {_MOST_FAILURES_IN_A_ROW} texts in a row."))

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
