"""What a job of labelling takes: as an estimate beforehand, and as counted afterwards."""

from collections.abc import Collection, Iterable
from statistics import mean
from typing import Self

from pydantic import BaseModel

from gistline_core.batch.teacher.cache import AnswerCache
from gistline_core.batch.teacher.doubts import known_to_be_doubted
from gistline_core.batch.teacher.labelling import Label, Labelling, summaries_to_check
from gistline_core.batch.teacher.pins import TeacherPin
from gistline_core.batch.teacher.teachers import EndpointTeacher, Teacher
from gistline_core.config import CostSettings
from gistline_core.errors import plural

_BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4
_USUAL_ANSWER_TOKENS = 100


class Usage(BaseModel):
    """The requests, tokens and cost of a job. A local teacher has no requests, and no price by the token."""

    answers: int = 0
    """The answers that the cache did not have."""
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None

    @classmethod
    def of(cls, job: Labelling, prices: CostSettings) -> Self:
        """What a job took, with the tokens that the endpoint has stated."""
        answers = job.new_answers
        if not job.requests:
            return cls(answers=len(answers))
        read = sum(answer.prompt_tokens or 0 for answer in answers)
        written = sum(answer.completion_tokens or 0 for answer in answers)
        cost = prices.of_tokens(read, written) if read else None
        return cls(
            answers=len(answers), requests=job.requests, prompt_tokens=read, completion_tokens=written, cost=cost
        )

    def __str__(self) -> str:
        parts = [plural(self.answers, "new answer")]
        if self.requests:
            parts.append(plural(self.requests, "request"))
        if self.prompt_tokens:
            parts.append(f"{self.prompt_tokens:,} tokens read and {self.completion_tokens:,} written")
        if self.cost is not None:
            parts.append(f"a cost of {_amount(self.cost)}")
        return ", ".join(parts)


class Estimate(Usage):
    """What a job would take if every new answer were usable. The teacher's vocabulary is not known."""

    @classmethod
    def before(
        cls,
        sources: Iterable[str],
        teacher: Teacher,
        pin: TeacherPin,
        prices: CostSettings,
        compared: Collection[str] = (),
    ) -> Self:
        """The estimate for a `Labelling` of these texts."""
        pending = _pending([*sources, *compared], teacher, pin, set(compared))
        if not isinstance(teacher, EndpointTeacher):
            return cls(answers=len(pending))

        messages = (message for source in pending for message in teacher.messages(source))
        read = sum(_TOKENS_PER_MESSAGE + _tokens_in(message["content"]) for message in messages)
        example_lengths = [_tokens_in(summary) for _, summary in teacher.examples.references]
        usual = round(mean(example_lengths or [_USUAL_ANSWER_TOKENS]))
        written = sum(min(usual, _tokens_in(source)) for source in pending)
        return cls(
            answers=len(pending),
            requests=pin.listing_requests + len(pending),
            prompt_tokens=read,
            completion_tokens=written,
            cost=prices.of_tokens(read, written),
        )

    def facts(self, max_requests: int | None) -> list[tuple[str, str]]:
        """The estimate as pairs of a label and a text, for display."""
        if not self.requests:
            return [("To ask", f"{plural(self.answers, 'new text')}, and no requests")]

        requests = f"{self.requests:,}, and one more for each new answer that is cut off or doubted, and for each retry"
        if max_requests is not None and max_requests < self.requests:
            requests += f"; teacher.max_requests stops at {max_requests:,}"
        prices = "unknown; give the prices of a million tokens as cost.prompt_tokens and cost.completion_tokens"
        return [
            ("Requests", requests),
            ("Teacher's tokens", f"about {self.prompt_tokens:,} read and {self.completion_tokens:,} written"),
            ("Cost", prices if self.cost is None else f"about {_amount(self.cost)}"),
        ]


def _pending(sources: list[str], teacher: Teacher, pin: TeacherPin, compared: set[str]) -> list[str]:
    """The distinct texts that have no answer yet, or that wait for a second because the first is of no use."""
    cache = AnswerCache(teacher.identity)
    answers = {source: cache.to(source) for source in sources}
    last_labels = {
        source: Label.of(cached[-1], source) for source, cached in answers.items() if 0 < len(cached) < teacher.attempts
    }
    unusable = {source for source, label in last_labels.items() if label.left_out}
    unusable |= known_to_be_doubted(summaries_to_check(last_labels, compared), pin)
    return [source for source, cached in answers.items() if not cached or source in unusable]


def _tokens_in(text: str) -> int:
    return 1 + len(text.encode()) // _BYTES_PER_TOKEN


def _amount(cost: float) -> str:
    """A cost with two decimals, or with four if it is small."""
    return f"{cost:,.2f}" if cost >= 1 else f"{cost:.4f}"
