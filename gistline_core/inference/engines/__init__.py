"""Engines turn token ids into token ids: CTranslate2 where the model converts, transformers otherwise."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from .. import log
from ..device import Device
from ..errors import InputError
from ..families.family import Family
from ..freed_memory import release_memory
from ..manifest import Decoding


class Candidate(NamedTuple):
    """One output that a model wrote for a source."""

    ids: list[int]
    """Its tokens, with no start or end token."""
    probability: float
    """The geometric mean of its tokens' probabilities, the end token included, among the tokens that were allowed."""


class Engine(Protocol):
    """A loaded model that generates token ids from token ids."""

    name: str
    device: str

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[Candidate]]]:
        """Each source's index and its candidate outputs, in the order in which they finish."""

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        """For each source in order, the logits of these tokens as the first of its output."""


def open_engine(
    family: Family, quantization: str, device: Device, keep: bool = True, samples: bool = False, model: Any = None
) -> Engine:
    """The engine for a model: CTranslate2 for int8, or for float32 off CUDA if the model converts; else transformers.

    `keep` says whether a conversion is cached, and a loaded `model` replaces the stored weights. `samples` says that
    outputs will be sampled, which needs transformers because CTranslate2 cannot be seeded for each text.
    """
    if samples and quantization == "int8":
        raise InputError("generate.mbr_samples does not work with int8. Set generate.quantization=none.")

    prefers_ctranslate = quantization == "none" and device.kind != "cuda" and not samples and model is None
    if quantization == "int8" or (prefers_ctranslate and family.converts):
        from .conversion import NotConvertible
        from .ctranslate import DecoderOnlyEngine, EncoderDecoderEngine

        try:
            kind: Callable[..., Engine] = DecoderOnlyEngine if family.is_decoder_only else EncoderDecoderEngine
            engine = kind(family, quantization, device, keep)
            release_memory()  # int8 weights are made from float32 ones, which are four times as large
            return engine
        except NotConvertible as cause:
            if quantization == "int8":
                raise InputError(f"int8 needs CTranslate2, and {cause}. Set generate.quantization=none.") from cause
            log.info(f"Generating with transformers, since {cause}.")

    from .huggingface import TransformersEngine

    return TransformersEngine(family, device, bf16=quantization == "bf16", model=model)
