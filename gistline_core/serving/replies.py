"""The JSON that the server's own routes answer with. OpenAPI's description is made from these classes."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from gistline_core.serving.service import Reply, Result


class JsonReply(BaseModel):
    """An answer, or an object inside one. The docstring of a field becomes its description."""

    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class PredictResult(JsonReply):
    """The answer to one input."""

    id: str | None
    """The id that takes feedback. Null if the answer should have been recorded, and could not be."""
    text: str
    warnings: list[str]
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
            text=result.output.text,
            warnings=result.output.warnings,
            cut_off=result.output.reached_limit,
            unsupported=result.finding.unsupported_texts,
            unsupported_at=result.finding.unsupported,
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
    """MLflow's predictions, with a list of warnings for each."""

    predictions: list[str]
    warnings: list[list[str]]

    @classmethod
    def of(cls, reply: Reply) -> Self:
        outputs = [result.output for result in reply.results]
        return cls(predictions=[output.text for output in outputs], warnings=[output.warnings for output in outputs])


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
