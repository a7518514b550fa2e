"""The JSON that the server's own routes answer with. OpenAPI's description is made from these classes."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from gistline_core.data.server_records import AnsweredBy
from gistline_core.inference.manifest import Guard
from gistline_core.serving.results import Reply, Result


class JsonReply(BaseModel):
    """An answer, or an object inside one. The docstring of a field becomes its description."""

    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class Assessment(JsonReply):
    """What every route says about an answer, beside its text."""

    confidence: float | None
    """How far the model's own answer can be trusted, from 0 to 100, also where it is withheld."""
    withheld: bool
    """Whether the guard has withheld the model's own answer."""
    answered_by: AnsweredBy | None
    """Who wrote the text. Null if there is none."""
    warnings: list[str]
    """What a reader of this answer should know. Empty if nothing went wrong."""

    @staticmethod
    def fields_of(result: Result) -> dict[str, Any]:
        """The values of these fields for a result."""
        return {
            "confidence": result.output.confidence,
            "withheld": result.output.withheld,
            "answered_by": result.answered_by,
            "warnings": result.warnings,
        }


class PredictResult(Assessment):
    """The answer to one input."""

    id: str | None
    """The id that takes feedback. Null if the answer should have been recorded, and could not be."""
    text: str
    """Empty if the answer is withheld, unless the fallback has answered."""
    cut_off: bool
    """Whether the output reached its length limit."""
    unsupported: list[str]
    """The numbers, dates and names in the text that its source lacks."""
    unsupported_at: list[tuple[int, int]]
    """The start and the end of each of those, in characters."""

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(
            id=result.id,
            text=result.text,
            cut_off=result.output.reached_limit,
            unsupported=result.finding.unsupported_texts,
            unsupported_at=result.finding.unsupported,
            **cls.fields_of(result),
        )


class PredictReply(JsonReply):
    """The version's name, and a result for each input."""

    model: str
    results: list[PredictResult]
    warnings: list[str]
    """Counts for the whole request."""

    @classmethod
    def of(cls, reply: Reply) -> Self:
        return cls(model=reply.model, results=list(map(PredictResult.of, reply.results)), warnings=reply.warnings)


class InvocationsReply(JsonReply):
    """MLflow's predictions. Each other list has an entry for each of them, as in the results of `/predict`."""

    predictions: list[str | None]
    """Null where the answer is withheld, unless the fallback has answered."""
    confidence: list[float | None]
    withheld: list[bool]
    answered_by: list[AnsweredBy | None]
    warnings: list[list[str]]

    @classmethod
    def of(cls, reply: Reply) -> Self:
        rows = [Assessment.fields_of(result) for result in reply.results]
        return cls(
            predictions=[result.text if result.answered_by else None for result in reply.results],
            **{name: [row[name] for row in rows] for name in Assessment.model_fields},
        )


class FeedbackReply(JsonReply):
    """Whether an answer now has a correction on the disk."""

    id: str
    recorded: bool


class Health(JsonReply):
    """The version in use, and what it takes."""

    status: Literal["ready"] = "ready"
    model: str
    task: str
    columns: list[str]
    """The fields of a record. Empty unless a source is composed of several."""
    recording: bool
    """Whether answers and corrections are being recorded."""
    guard: Guard | None
    """The threshold below which answers are withheld, with its judge and its promise."""
    fallback: bool
    """Whether what is withheld goes to an LLM."""


class OpenAIError(JsonReply):
    """An error as OpenAI's clients read it."""

    message: str
    type: Literal["invalid_request_error", "server_error"]
    param: str | None
    """The field at fault."""
    code: str | None


class ErrorReply(JsonReply):
    """A refusal or a failure, for MLflow's clients and for OpenAI's."""

    error_code: Literal["BAD_REQUEST", "INTERNAL_ERROR"]
    message: str
    error: OpenAIError
