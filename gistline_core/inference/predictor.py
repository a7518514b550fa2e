"""What every loaded model offers, whatever its task."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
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


@dataclass(frozen=True)
class Hardware:
    """Left unset: a GPU if there is one, and all cores."""

    device: str | None = None
    threads: int | None = None


def read_model_config(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "config.json").read_bytes()))


def check_lengths(config: dict[str, Any], manifest: Manifest) -> None:
    """Models with learned positions crash beyond their last one. T5's are relative, and have no end."""
    positions = config.get("max_position_embeddings")
    lengths = {
        "model.max_source_length": manifest.max_source_length,
        "generate.max_source_length": manifest.decoding.max_source_length or 0,
    }
    if manifest.task != "mlm":
        lengths["model.max_target_length"] = manifest.max_target_length
        lengths["generate.max_new_tokens"] = manifest.decoding.max_new_tokens
    if positions and (too_long := [key for key, length in lengths.items() if length > positions]):
        raise InputError(
            f"{manifest.base_model} takes at most {positions} tokens. Lower {' and '.join(too_long)} to that."
        )


class Predictor(ABC):
    method: dict[str, str]
    """The engine, device and precision that it really uses."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.config = read_model_config(folder)
        check_lengths(self.config, manifest)
        self.vocabulary = Vocabulary.load(folder)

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
