"""Engines turn token ids into token ids: CTranslate2 where the model converts, transformers otherwise."""

import logging
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from .. import log
from ..device import Device
from ..errors import InputError
from ..families.family import Family
from ..manifest import Decoding


class Engine(Protocol):
    name: str
    device: str

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[list[int]]]]:
        """Each source's number with its candidate outputs, which have no start or end token, as they are finished."""

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        """For each source in order, the logits of these tokens as the first of its output."""


def open_engine(
    family: Family, quantization: str, device: Device, keep: bool = True, samples: bool = False, model: Any = None
) -> Engine:
    """CTranslate2 cannot be seeded for each text, so transformers draws the `samples`."""
    if samples and quantization == "int8":
        raise InputError("generate.mbr_samples does not work with int8. Set generate.quantization=none.")
    if quantization == "int8" or (quantization == "none" and device.kind != "cuda" and not samples and model is None):
        from .conversion import NotConvertible
        from .ctranslate import DecoderOnlyEngine, EncoderDecoderEngine

        try:
            engine: Callable[..., Engine] = DecoderOnlyEngine if family.is_decoder_only else EncoderDecoderEngine
            return engine(family, quantization, device, keep)
        except NotConvertible as cause:
            if quantization == "int8":
                raise InputError(f"int8 needs CTranslate2, and {cause}. Set generate.quantization=none.") from cause
            log.info(f"Generating with transformers, since {cause}.")
    from .huggingface import TransformersEngine

    return TransformersEngine(family, device, quantization == "bf16", model)
