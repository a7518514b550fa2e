"""What a job of labelling takes: as an estimate beforehand, and as counted afterwards."""

from collections.abc import Iterable
from statistics import mean
from typing import Self

from pydantic import BaseModel

from gistline_core.batch.teacher.cache import Answers
from gistline_core.batch.teacher.labelling import Labelling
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
    def estimate(cls, sources: Iterable[str], teacher: Teacher, prices: CostSettings) -> Self:
        """What it takes to ask once about each text that has no answer yet. The teacher's vocabulary is not known."""
        cache = Answers(teacher.identity)
        new = [source for source in dict.fromkeys(sources) if not cache.to(source)]
        if not isinstance(teacher, EndpointTeacher):
            return cls(answers=len(new))

        messages = (message for source in new for message in teacher.messages(source))
        read = sum(_TOKENS_PER_MESSAGE + _tokens_in(message["content"]) for message in messages)
        example_lengths = [_tokens_in(summary) for _, summary in teacher.examples.references]
        usual = round(mean(example_lengths or [_USUAL_ANSWER_TOKENS]))
        written = sum(min(usual, _tokens_in(source)) for source in new)
        cost = prices.of_tokens(read, written)
        return cls(answers=len(new), requests=len(new), prompt_tokens=read, completion_tokens=written, cost=cost)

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

    def facts(self, max_requests: int | None) -> list[tuple[str, str]]:
        """An estimate as pairs of a label and a text, for display."""
        if not self.requests:
            return [("To ask", f"{plural(self.answers, 'new text')}, and no requests")]

        requests = f"{self.requests:,}, and one more for each answer that is cut off or doubted, and for each retry"
        if max_requests is not None and max_requests < self.requests:
            requests += f"; teacher.max_requests stops at {max_requests:,}"
        prices = "unknown; give the prices of a million tokens as cost.input_tokens and cost.output_tokens"
        return [
            ("Requests", requests),
            ("Teacher's tokens", f"about {self.prompt_tokens:,} read and {self.completion_tokens:,} written"),
            ("Cost", prices if self.cost is None else f"about {_amount(self.cost)}"),
        ]

    def __str__(self) -> str:
        parts = [plural(self.answers, "new answer")]
        if self.requests:
            parts.append(plural(self.requests, "request"))
        if self.prompt_tokens:
            parts.append(f"{self.prompt_tokens:,} tokens read and {self.completion_tokens:,} written")
        if self.cost is not None:
            parts.append(f"a cost of {_amount(self.cost)}")
        return ", ".join(parts)


def _tokens_in(text: str) -> int:
    return 1 + len(text.encode()) // _BYTES_PER_TOKEN


def _amount(cost: float) -> str:
    """A cost with two decimals, or with four if it is small."""
    return f"{cost:,.2f}" if cost >= 1 else f"{cost:.4f}"
