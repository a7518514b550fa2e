"""What the server has made of a query, before a route gives it its form."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from gistline_core.data.server_records import AnsweredBy
from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.outputs import Output

if TYPE_CHECKING:  # A server without a fallback does not load OpenAI's library.
    from gistline_core.serving.fallback import FallbackAnswer

_BY_FALLBACK = "The model's own answer is withheld. This one is the fallback's, and the guard has not checked it."


@dataclass(frozen=True)
class Result:
    """The answer to one input. Nothing in it holds a withheld text."""

    source: str
    """The input, after the user's function."""
    output: Output
    """The model's own output."""
    warnings: list[str]
    fallback: "FallbackAnswer | None" = None
    """None unless the text was passed on."""
    finding: Finding = field(default_factory=lambda: Finding(summary=""))
    """What the rules find in `text`."""
    id: str | None = None
    """The id that takes feedback. None if the server should have recorded the answer, and could not."""

    @property
    def text(self) -> str:
        """The text for the client. It is empty if nobody has answered."""
        return self.fallback.text if self.fallback else self.output.text

    @property
    def answered_by(self) -> AnsweredBy | None:
        """Who wrote `text`. None if the answer is withheld, and no fallback has given another."""
        if not self.output.withheld:
            return "model"
        return "fallback" if self.text else None

    def with_fallback(self, answer: "FallbackAnswer") -> Self:
        """The result once the fallback has answered, or has failed to."""
        failed = [*self.warnings, f"The fallback gave no answer either ({answer.failure})."]
        return replace(self, fallback=answer, warnings=failed if answer.failure else [_BY_FALLBACK])


@dataclass(frozen=True)
class Reply:
    """The answer to one query: the version's name, a result for each input, the tokens read, and any warnings."""

    model: str
    results: list[Result]
    tokens_read: int
    warnings: list[str]

    @property
    def tokens_written(self) -> int:
        """The number of tokens in all of the model's outputs together."""
        return sum(result.output.tokens for result in self.results)

    def with_fallback(self, answers: Mapping[int, "FallbackAnswer"]) -> Self:
        """The reply with the fallback's answer to each of some rows."""
        results = [one.with_fallback(answers[row]) if row in answers else one for row, one in enumerate(self.results)]
        answered = sum(not answer.failure for answer in answers.values())
        warning = f"The fallback answered {answered:,} of the {len(answers):,} texts whose answers were withheld."
        return replace(self, results=results, warnings=[*self.warnings, warning])
