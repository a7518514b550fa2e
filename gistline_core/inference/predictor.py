"""What every loaded model offers, whatever its task."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from .families.family import Family
from .manifest import Manifest
from .vocabulary import Vocabulary

Advance = Callable[[int], object]


@dataclass(frozen=True)
class Output:
    text: str = ""
    tokens: int = 0
    reached_limit: bool = False
    source_was_cut: bool = False
    read_in_parts: bool = False


class Predictor(ABC):
    method: dict[str, str]
    """The engine, device and precision that it really uses."""

    def __init__(self, family: Family, manifest: Manifest) -> None:
        family.check_lengths(manifest)
        self.family, self.manifest, self.vocabulary = family, manifest, Vocabulary.load(family.folder)

    @abstractmethod
    def run(self, texts: Sequence[str], advance: Advance | None = None, **decoding: Any) -> list[Output]:
        """One output for each text, in order. `advance` is told of finished texts."""

    def predict(self, texts: Sequence[str], **decoding: Any) -> list[str]:
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InputError("predict takes a list of strings, such as predict([text]).")
        outputs = self.run(list(texts), **decoding)
        self.warn_of_cut_sources(sum(output.source_was_cut for output in outputs), len(outputs))
        return [output.text for output in outputs]

    def warn_of_cut_sources(self, cut: int, total: int) -> None:
        if cut:
            truncating = self.manifest.decoding.long_inputs == "truncate"
            logging.getLogger("gistline").warning(
                f"{cut:,} of {total:,} sources were cut to {self.manifest.source_limit:,} tokens."
                + (" To read them whole, set generate.long_inputs=chunk." if truncating else "")
            )
