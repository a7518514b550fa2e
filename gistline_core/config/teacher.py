"""The settings of the teacher, which writes summaries for the rows that have none."""

from typing import Any

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator

from gistline_core.config.section import Section
from gistline_core.inference.llm_prompt import PLACEHOLDER

TEACHER_KEY_VARIABLE = "GISTLINE_TEACHER_KEY"


class TeacherSettings(Section):
    """Who the teacher is, what it is asked, and how much."""

    name: str | None = Field(default=None, min_length=1)
    """The base URL of an OpenAI-compatible endpoint, or any model."""
    model: str | None = Field(default=None, min_length=1)
    """The name of the endpoint's model. None: the only one that it lists."""
    prompt: str | None = None
    """The message that asks for a summary, with `{text}` in the text's place."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Further keys of each request, such as `reasoning_effort`. One that is None is not sent."""
    max_requests: NonNegativeInt | None = None
    concurrency: int = Field(default=8, ge=1, le=256)
    timeout: PositiveFloat = 120
    """The seconds to wait for one answer."""
    keep_doubtful: bool = False
    """Whether answers are used without asking the judge and its rules."""

    @field_validator("prompt")
    @classmethod
    def _has_a_place_for_the_text(cls, prompt: str | None) -> str | None:
        """Refuses a prompt that does not have `{text}` exactly once."""
        if prompt is not None and prompt.count(PLACEHOLDER) != 1:
            raise ValueError(f"write {PLACEHOLDER} once, where each text goes")
        return prompt

    @field_validator("options")
    @classmethod
    def _only_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Refuses the keys of a request that gistline has to set itself."""
        if options.keys() & {"model", "messages", "stream"}:
            raise ValueError("model, messages and stream are set by gistline; see teacher.model and teacher.prompt")
        return options

    @property
    def is_endpoint(self) -> bool:
        """Whether the teacher is an endpoint, to which the texts are sent."""
        return str(self.name).lower().startswith(("http://", "https://"))
