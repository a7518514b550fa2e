"""Gets a label for each text: from the cache or the teacher, cleaned and checked, and asked for again if need be."""

import threading
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from gistline_core.batch.teacher.cache import AnswerCache, is_empty, job_lock
from gistline_core.batch.teacher.doubts import doubted
from gistline_core.batch.teacher.pins import TeacherPin
from gistline_core.batch.teacher.teachers import Teacher
from gistline_core.data.readers.llm_answers import usable_text
from gistline_core.data.readers.origin import COMPLETION_TOKENS, PROMPT_TOKENS, SECONDS, WRITTEN_BY, Origin
from gistline_core.data.teaching import DOUBTFUL, NOT_ASKED, Teaching
from gistline_core.errors import GistlineError, InputError, plural
from gistline_core.files import hash_values
from gistline_core.inference.chat.answer import Answer
from gistline_core.inference.chat.client import Cause, RequestFailed
from gistline_core.inference.chat.job import CapReached
from gistline_core.inference.device import Device
from gistline_core.messages import log, progress_bar

_MOST_REJECTIONS = 10
"""A teacher that has rejected this many texts, and never answered one, will reject them all."""


@dataclass(frozen=True)
class Label:
    """A teacher's summary of one text, or the reason why there is none."""

    summary: str = ""
    left_out: str | None = None
    answer: Answer | None = None
    """The answer that the summary was taken from."""

    @classmethod
    def of(cls, answer: Answer, source: str) -> "Label":
        """The label that an answer gives before it is checked."""
        summary, left_out = usable_text(answer, source)
        return cls(left_out=left_out) if left_out else cls(summary, answer=answer)

    @property
    def cells(self) -> dict[str, Any]:
        """The cells that say who wrote the summary, and what that took. Empty if there is no summary."""
        if not self.answer:
            return {}
        return {
            WRITTEN_BY: Origin.TEACHER.value,
            PROMPT_TOKENS: self.answer.prompt_tokens,
            COMPLETION_TOKENS: self.answer.completion_tokens,
            SECONDS: None if self.answer.seconds is None else round(self.answer.seconds, 3),
        }


class Labelling:
    """One job of labelling, and once it has run, its outcome."""

    def __init__(
        self,
        sources: Iterable[str],
        teacher: Teacher,
        pin: TeacherPin,
        device: Device | None = None,
        compared: Collection[str] = (),
    ) -> None:
        """The answers to the `compared` texts are not checked. Leaving out doubtful ones flatters the teacher."""
        self.labels = dict.fromkeys([*sources, *compared], Label(left_out=NOT_ASKED))
        """The label of each distinct text."""
        self.new_answers: list[Answer] = []
        """The answers that did not come from the cache."""
        self.asked_again = 0
        """The number of texts that have a second answer."""
        self.reached_cap = False
        self._teacher, self._pin, self._device = teacher, pin, device
        self._compared = set(compared)
        self._has_empty_answers = False
        self._failures: list[RequestFailed] = []
        self._lock = threading.Lock()

    @property
    def requests(self) -> int:
        """The HTTP requests that were sent to the teacher."""
        return self._teacher.requests

    @property
    def has_failures(self) -> bool:
        """Whether a later job should ask again for something."""
        return bool(self._failures) or self._has_empty_answers

    def run(self) -> None:
        """Labels the texts, or as many as `teacher.max_requests` allows. A text that fails does not end the job."""
        with job_lock(hash_values(self._teacher.identity, list(map(hash_values, self.labels)))), closing(self._teacher):
            cache = AnswerCache(self._teacher.identity)
            wanted = list(self.labels)
            for attempt in range(self._teacher.attempts):
                self._ask([source for source in wanted if len(cache.to(source)) <= attempt], attempt, cache)
                answers = {source: cache.to(source)[attempt] for source in wanted if len(cache.to(source)) > attempt}
                if attempt:
                    self.asked_again = len(answers)
                self.labels |= self._checked(answers)
                wanted = [source for source in answers if self.labels[source].left_out]

    def check_finished(self) -> None:
        """Raises InputError if the job was stopped by `teacher.max_requests`, or if no text at all got a label."""
        teaching = Teaching.of(self._pin.name, (label.left_out for label in self.labels.values()))
        if self.reached_cap:
            raise InputError(
                f"teacher.max_requests={self._pin.settings.max_requests} is reached, with {teaching.labelled:,} of "
                f"{plural(len(self.labels), 'text')} labelled.\n"
                "Every answer is kept. The same command goes on from here, and may send that many requests again."
            )
        if self.labels and not teaching.labelled:
            cause = f"\n{self._failures[-1]}" if self._failures else ""
            fix = "Set teacher.keep_doubtful=true" if DOUBTFUL in teaching.left_out else "Check the teacher's settings"
            raise InputError(f"No text got a summary: {teaching}.{cause}\n{fix}, or do without this teacher.")

    def _ask(self, sources: list[str], attempt: int, cache: AnswerCache) -> None:
        """Asks the teacher about the texts, and adds each answer to the cache as it comes."""
        if not sources or self.reached_cap:
            return

        def receive(source: str, result: Answer | RequestFailed) -> None:
            with self._lock:
                bar.update()
                if isinstance(result, Answer):
                    cache.add(source, result)
                    self.new_answers.append(result)
                    self._has_empty_answers |= is_empty(result, source)
                    return
                cache.add_failure(source)
                self._failures.append(result)
                if not attempt:
                    self.labels[source] = Label(left_out=result.cause.value)
                if not cache and sum(failure.cause == Cause.REJECTED for failure in self._failures) >= _MOST_REJECTIONS:
                    raise InputError(
                        f"{result} The teacher has accepted no text so far.\n"
                        "Check teacher.model, teacher.prompt and teacher.options."
                    )

        log.info(f"Asking {self._pin.name} {'again ' if attempt else ''}about {plural(len(sources), 'text')}")
        try:
            with progress_bar("Labelling", len(sources), "text") as bar:
                self._teacher.run(sources, attempt, cache, receive)
        except CapReached:
            self.reached_cap = True
        except GistlineError:
            if self.new_answers:
                log.info("Every answer so far is kept, and the same command goes on from here.")
            raise

    def _checked(self, answers: dict[str, Answer]) -> dict[str, Label]:
        """The label that each answer gives, once the rules and the judge have read it."""
        labels = {source: Label.of(answer, source) for source, answer in answers.items()}
        summaries = summaries_to_check(labels, self._compared)
        return labels | dict.fromkeys(doubted(summaries, self._pin, self._device), Label(left_out=DOUBTFUL))


def summaries_to_check(labels: dict[str, Label], compared: Collection[str]) -> dict[str, str]:
    """The summary of each text that has one, and is not among the `compared`."""
    return {source: label.summary for source, label in labels.items() if label.summary and source not in compared}
