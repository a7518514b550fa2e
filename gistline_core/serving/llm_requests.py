"""What the fallback is sent: an OpenAI client's own request, or else a text inside a prompt."""

from dataclasses import dataclass
from typing import Any, Self

from gistline_core.errors import InputError
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.preprocessing import TextFunction

Document = dict[str, Any]

_FIELDS_WITH_TEXTS = (
    *("messages", "input", "instructions", "prediction"),
    *("metadata", "user", "safety_identifier", "prompt_cache_key"),
)
_KEYWORD_KEYS = ("role", "type", "status", "phase")


@dataclass(frozen=True)
class LlmRequest:
    """A request about one text."""

    chat: Document
    """The request for a chat completion."""
    response: Document | None = None
    """The request for a response, if the client sent one. `chat` is then for an endpoint without the Responses API."""

    @classmethod
    def about(cls, text: str, prompt: LlmPrompt) -> Self:
        """The request that asks about a text with this prompt. It names no model."""
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        return cls({"messages": [*system, {"role": "user", "content": prompt.around(text)}]})

    def masked(self, preprocess: TextFunction, source: str) -> "LlmRequest":
        """The request with all its texts put through the user's function. `source` is the one that it asks about."""
        masked_source = preprocess(source)

        def masked_value(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: inner if key in _KEYWORD_KEYS else masked_value(inner) for key, inner in value.items()}
            if isinstance(value, list):
                return list(map(masked_value, value))
            if isinstance(value, str):  # The function was written for the source alone, and may rely on how it starts.
                return preprocess(value.replace(source, masked_source))
            return value

        def masked_document(document: Document) -> Document:
            return document | {name: masked_value(document[name]) for name in _FIELDS_WITH_TEXTS if name in document}

        return LlmRequest(masked_document(self.chat), self.response and masked_document(self.response))


def prompt_for(manifest: Manifest) -> LlmPrompt:
    """The prompt for a text that came alone: the model's own, or else a plain one. A translation has no plain one."""
    from gistline_core.batch.teacher.teachers import INSTRUCTION

    prompt = manifest.llm_prompt
    if prompt and (prompt.surrounds_text or prompt.system):
        return prompt
    if manifest.task != "summarize":
        raise InputError(
            "--fallback needs to know what to ask the LLM for.\n"
            "Give a prompt, such as --set 'data.prompt=Translate into German: {text}'."
        )
    return LlmPrompt(system=INSTRUCTION)
