"""A model's answer to one request."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    """What a model wrote, as it wrote it, and what that took where it is known."""

    text: str
    cut_off: bool = False
    refused: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    seconds: float | None = None
