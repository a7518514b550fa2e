"""The two kinds of teacher: a model behind an endpoint, and one that runs here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from gistline_core.batch.spool import CHUNK_ROWS
from gistline_core.batch.teacher.cache import AnswerCache
from gistline_core.batch.teacher.examples import Examples, Reference
from gistline_core.batch.teacher.pins import TeacherPin
from gistline_core.batch.teacher.prompts import INSTRUCTION
from gistline_core.files import hash_values
from gistline_core.inference.chat.answer import Answer
from gistline_core.inference.chat.client import RequestFailed
from gistline_core.inference.chat.job import ChatJob
from gistline_core.inference.device import Device
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.models.loading import load_predictor
from gistline_core.models.pins import ModelPin, RegisteredModels

Receiver = Callable[[str, Answer | RequestFailed], None]
"""Takes a text and what came of asking for its summary. It may be called from several threads."""

_LIKE_THE_EXAMPLES = " Match the style and the length of your earlier summaries."
_OPTIONS_BY_ATTEMPT = ({"temperature": 0, "max_tokens": 1024}, {"temperature": 0.7, "max_tokens": 4096})
"""A second attempt must be able to give another answer, and one that is not cut off."""
_CHUNK_ON_CPU, _CHUNK_ON_GPU = (32, 16_000), (CHUNK_ROWS, 500_000)
"""The most rows and characters that a local model gets at once, which are the most that a kill can lose."""


class Teacher(Protocol):
    """A writer of summaries."""

    identity: str
    """A hash of all that its answers depend on, apart from the text."""
    attempts: int
    """How often it is worth asking about one text."""

    @property
    def requests(self) -> int:
        """The HTTP requests that it has sent."""

    def run(self, texts: Sequence[str], attempt: int, cache: AnswerCache, receive: Receiver) -> None:
        """Summarises the texts in any order, and hands over each result at once. `attempt` counts from 0.

        The `cache` tells how earlier jobs fared.
        """

    def close(self) -> None:
        """Frees what it holds."""


def open_teacher(
    pin: TeacherPin,
    references: Iterable[Reference],
    registry: RegisteredModels,
    device: Device | None = None,
    dry_run: bool = False,
) -> Teacher:
    """The pinned teacher. If it gets the plain prompt, it is shown a few of the `references`."""
    if pin.local_model:
        return LocalTeacher(pin.local_model, pin.prompt or LlmPrompt(), registry, device)
    examples = Examples() if pin.prompt else Examples.among(references, pin.name, remember=not dry_run)
    return EndpointTeacher(pin, examples)


class EndpointTeacher:
    """A chat model behind an OpenAI-compatible endpoint."""

    def __init__(self, pin: TeacherPin, examples: Examples) -> None:
        self.examples = examples
        self._pin = pin
        self._prompt = pin.prompt or LlmPrompt(
            system=INSTRUCTION + _LIKE_THE_EXAMPLES if examples.references else INSTRUCTION
        )
        self._job: ChatJob | None = None
        first, second = self._options(0), self._options(1)
        self.attempts = 1 if first == second and first.get("temperature") == 0 else 2
        self.identity = hash_values(
            pin.address, pin.settings.model, self._prompt.parts, examples.series, [first, second]
        )

    @property
    def requests(self) -> int:
        return self._job.requests if self._job else self._pin.listing_requests

    def messages(self, text: str) -> list[dict[str, str]]:
        """The chat that asks about a text."""
        system = [{"role": "system", "content": self._prompt.system}] if self._prompt.system else []
        return [*system, *self.examples.turns(), {"role": "user", "content": self._prompt.around(text)}]

    def run(self, texts: Sequence[str], attempt: int, cache: AnswerCache, receive: Receiver) -> None:
        job = self._job = self._job or self._pin.new_job(has_worked=len(cache) > 0)
        options = {"model": self._pin.settings.model, **self._options(attempt)}
        users_keys = options.keys() & self._pin.settings.options.keys()

        def ask(text: str) -> None:
            try:
                answer = job.complete(options | {"messages": self.messages(text)}, users_keys, cache.has_failed(text))
            except RequestFailed as failure:
                receive(text, failure)
            else:
                receive(text, answer)

        job.map(ask, sorted(texts, key=cache.has_failed), self._pin.settings.concurrency)

    def close(self) -> None:
        if self._job:
            self._job.client.close()

    def _options(self, attempt: int) -> dict[str, Any]:
        """The keys of a request besides its model and its messages. The user's come first."""
        options = _OPTIONS_BY_ATTEMPT[attempt] | self._pin.settings.options
        if "max_completion_tokens" in options:
            del options["max_tokens"]
        return {key: value for key, value in options.items() if value is not None}


class LocalTeacher:
    """A model that runs on this machine. It is loaded only while it has texts to summarise."""

    attempts = 1  # it would write the same again
    requests = 0

    def __init__(self, model: ModelPin, prompt: LlmPrompt, registry: RegisteredModels, device: Device | None) -> None:
        self._model, self._prompt, self._registry, self._device = model, prompt, registry, device
        self.identity = hash_values(model.fingerprint, prompt.parts)

    def run(self, texts: Sequence[str], attempt: int, cache: AnswerCache, receive: Receiver) -> None:
        predictor = load_predictor(self._model.fetch(self._registry), self._model.manifest, self._device)
        limits = _CHUNK_ON_CPU if predictor.method["device"] == "cpu" else _CHUNK_ON_GPU
        for chunk in chunks_by_length(texts, *limits):
            outputs = predictor.run([self._prompt.around(text) for text in chunk])
            for text, output in zip(chunk, outputs, strict=True):
                written = text if output.too_short else output.text
                # An empty text counts as a refusal, since it is no passing fault.
                flags = {"cut_off": output.reached_limit, "refused": not written}
                receive(text, Answer(written, **flags, completion_tokens=output.tokens))

    def close(self) -> None:
        pass


def chunks_by_length(texts: Iterable[str], most_rows: int, most_characters: int) -> Iterator[list[str]]:
    """The texts in chunks, shortest first, so that batches have little padding and the first answers come soon."""
    chunk: list[str] = []
    for text in sorted(texts, key=len):
        if len(chunk) == most_rows or (chunk and sum(map(len, chunk)) + len(text) > most_characters):
            yield chunk
            chunk = []
        chunk.append(text)
    if chunk:
        yield chunk
