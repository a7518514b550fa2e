"""What every loaded model offers, whatever its task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from ..errors import InputError
from ..messages import log
from .families.family import Family
from .manifest import Manifest
from .outputs import Losses, Output

Advance = Callable[[int], object]


class Predictor(ABC):
    method: dict[str, str]
    """The engine, device and precision that it really uses."""

    def __init__(self, family: Family, manifest: Manifest) -> None:
        family.check_lengths(manifest)
        self.family, self.manifest, self.vocabulary = family, manifest, family.vocabulary()

    @abstractmethod
    def run(self, texts: Sequence[str], advance: Advance | None = None, **decoding: Any) -> list[Output]:
        """One output for each text, in order. `advance` is told of finished texts."""

    def predict(self, texts: Sequence[str], **decoding: Any) -> list[str]:
        outputs = self.run(texts_of(texts), **decoding)
        for warning in Losses().add(outputs).warnings(self.manifest):
            log.warning(warning)
        return [output.text for output in outputs]


def texts_of(inputs: Any) -> list[str]:
    """A table or a mapping would give the names of its columns."""
    texts = [None] if hasattr(inputs, "columns") or isinstance(inputs, str | Mapping) else list(inputs)
    if not all(isinstance(text, str) for text in texts):
        raise InputError("predict takes a list of strings, such as predict([text]) or predict(table['text']).")
    return cast(list[str], texts)
