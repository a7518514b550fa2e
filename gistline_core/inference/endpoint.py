"""A chat model behind an OpenAI-compatible endpoint, in a form that can be stored."""

from collections.abc import Sequence
from contextlib import closing

from pydantic import BaseModel

_REQUESTS_AT_ONCE = 4


class Endpoint(BaseModel):
    """A model behind an OpenAI-compatible API. It names its key's variable and holds no key, so it can be stored."""

    url: str
    """The base URL, which usually ends in `/v1`."""
    model: str
    key_variable: str

    def answers(self, prompts: Sequence[str]) -> list[str]:
        """The model's answer to each prompt, in order, which is empty if it declined."""
        from .chat.client import ChatClient
        from .chat.job import ChatJob

        bodies = [
            {"model": self.model, "messages": [{"role": "user", "content": prompt}], "temperature": 0}
            for prompt in prompts
        ]
        with closing(ChatClient(self.url, self.key_variable)) as client:
            job = ChatJob(client)
            return [completion.text for completion in job.map(job.complete, bodies, _REQUESTS_AT_ONCE)]
