"""The prompt that an application wrote around each text for its LLM. A small model reads the text alone."""

from typing import Self

from pydantic import BaseModel, ConfigDict

PLACEHOLDER = "{text}"


class LlmPrompt(BaseModel):
    """What stands before and after the text in its message, and the message of instructions beside that."""

    model_config = ConfigDict(frozen=True)

    before: str = ""
    after: str = ""
    system: str = ""
    """The system message that all requests share, if they have one."""

    @classmethod
    def from_template(cls, template: str) -> Self:
        """The prompt that a template with `{text}` describes."""
        before, _, after = template.partition(PLACEHOLDER)
        return cls(before=before, after=after)

    def around(self, text: str) -> str:
        """The message that asks about this text."""
        return self.before + text + self.after

    def text_in(self, message: str) -> str | None:
        """The text that the prompt stands around in a message, or None if the message does not have this prompt."""
        before, after, message = self.before.lstrip(), self.after.rstrip(), message.strip()
        if not (before or after) or not (message.startswith(before) and message.endswith(after)):
            return None
        return message.removeprefix(before).removesuffix(after).strip()

    def taken_off(self, message: str) -> str:
        """The message without the prompt. One that does not have it is returned as it is."""
        text = self.text_in(message)
        return message if text is None else text
