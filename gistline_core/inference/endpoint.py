"""A client of an OpenAI-compatible chat endpoint."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests
from pydantic import BaseModel
from requests.adapters import HTTPAdapter, Retry

from .errors import GistlineError, InputError, excerpt

_REQUESTS_AT_ONCE = 4
_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER = 10, 120
_RETRY = Retry(
    total=5,
    connect=1,
    backoff_factor=1,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
)
_USERS_FAULTS = (401, 403, 404)  # a wrong key, address or model


class Endpoint(BaseModel):
    """A model behind an OpenAI-compatible API. It names its key's variable and holds no key, so it can be stored."""

    url: str
    """The base URL, which usually ends in `/v1`."""
    model: str
    key_variable: str

    def answers(self, prompts: Sequence[str]) -> list[str]:
        """The model's answer to each prompt, in order. A request that the server is too busy for is sent again."""
        with requests.Session() as session, ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            session.mount(self.url, HTTPAdapter(max_retries=_RETRY))
            return list(threads.map(lambda prompt: self._answer(session, prompt), prompts))

    def _answer(self, session: requests.Session, prompt: str) -> str:
        """The model's answer to one prompt, which is empty if it declined."""
        try:
            response = session.post(
                f"{self.url.rstrip('/')}/chat/completions",
                json={"model": self.model, "messages": [{"role": "user", "content": prompt}], "temperature": 0},
                auth=self._authorized,
                timeout=(_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER),
                allow_redirects=False,  # the texts go only where the user said
            )
        except requests.RequestException as error:
            raise GistlineError(f"{self.url} does not answer ({type(error).__name__}).") from error

        # The body is not shown, since servers quote the key and the prompt in their errors.
        status = f"{self.url} answered {response.status_code} {response.reason}"
        if response.status_code in _USERS_FAULTS:
            raise InputError(
                f"{status}.\nCheck the address, the model {excerpt(self.model)}, and the key in {self.key_variable}."
            )
        if response.status_code != requests.codes.ok:
            raise GistlineError(f"{status}.")
        try:
            return str(response.json()["choices"][0]["message"]["content"] or "")
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{status}, but not with a chat completion.\nGive the API's base URL.") from error

    def _authorized(self, request: Any) -> Any:
        """The request with the key as its bearer token, if there is a key."""
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):  # the library's own error would quote it
            raise InputError(f"{self.key_variable} has a line break or another character that no key can have.")
        if key:
            request.headers["Authorization"] = f"Bearer {key}"
        return request
