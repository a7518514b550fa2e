"""Converts a model for CTranslate2, and checks that the conversion computes what transformers does."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

from ..device import is_out_of_memory
from ..families.family import Family
from ..freed_memory import release_memory

_PROBE_TEXT = "On 3 May the customer asked for two red lamps, and the shop sent a blue chair. She wants a refund."
_PROBE_TOKENS = 24
# How far a logit may be off, as a share of the logits' standard deviation. Rounding stays well below this.
_TOLERANCE = 1e-3


class NotConvertible(Exception):
    """CTranslate2 cannot run this model. The message is a clause that says why."""


@dataclass(frozen=True)
class _Probe:
    """A short text's tokens, and the logits that transformers gives at each position of it."""

    pieces: list[str]
    logits: np.ndarray


def convert(family: Family, destination: Path, quantization: str = "float32") -> None:
    """Writes the model to `destination` in CTranslate2's format, or raises NotConvertible.

    The converter ignores the settings that it does not know, so its result is compared with transformers. Logits are
    compared, and not texts, because rounding alone can decide a near tie between two tokens.
    """
    if not family.converts:
        raise NotConvertible(f"{family.name} models are not converted")

    try:
        probe = _write(family, destination, "float32")
        release_memory()  # the converter's, which the other thread could not reuse
        # Loading sets its thread's OpenMP count, which torch shares. On this thread it would leave training one core.
        with ThreadPoolExecutor(1) as other_thread:
            logits = other_thread.submit(_converted_logits, family, destination, probe.pieces).result()
        expected = probe.logits[:, : logits.shape[1]]  # a converted Marian model lacks the last token, its padding
        is_same = np.allclose(logits, expected, rtol=0, atol=_TOLERANCE * expected.std(axis=1).mean())
    except Exception as error:  # the converter has no errors of its own
        if isinstance(error, NotConvertible | OSError | ImportError) or is_out_of_memory(error):
            raise
        raise NotConvertible(f"this model does not convert ({error})") from error

    release_memory()
    if not is_same:
        raise NotConvertible("this model gives other results once it is converted")
    if quantization != "float32":
        _write(family, destination, quantization)


def _write(family: Family, destination: Path, quantization: str) -> _Probe:
    """Runs CTranslate2's converter, and returns a probe of the model that it was given."""
    from ctranslate2.converters import TransformersConverter

    model = family.load().eval()
    if obstacle := family.prepare_conversion(model):
        raise NotConvertible(obstacle)

    tokenizer = family.tokenizer()
    ids = tokenizer(_PROBE_TEXT, add_special_tokens=False).input_ids[:_PROBE_TOKENS]
    probe = _Probe(tokenizer.convert_ids_to_tokens(ids), _transformers_logits(family, model, ids))
    for role in ("bos_token", "unk_token"):  # CTranslate2 wants both named, though we give it whole inputs
        setattr(tokenizer, role, getattr(tokenizer, role) or tokenizer.eos_token)

    converter = TransformersConverter(str(family.folder))
    converter.load_model = lambda *args, **kwargs: model
    converter.load_tokenizer = lambda *args, **kwargs: tokenizer
    converter.convert(str(destination), quantization=quantization, force=True)
    return probe


def _transformers_logits(family: Family, model: Any, ids: list[int]) -> np.ndarray:
    """The model's logits at each position of these tokens. An encoder-decoder has them as its source and its target."""
    import torch

    inputs = {"input_ids": torch.tensor([ids])}
    if family.is_encoder_decoder:
        start = family.generation_settings.get("decoder_start_token_id") or 0  # T5's is 0, and some leave it unsaid
        inputs["decoder_input_ids"] = torch.tensor([[start, *ids[:-1]]])
    with torch.no_grad():
        return np.array(model(**inputs).logits[0].numpy())


def _converted_logits(family: Family, folder: Path, pieces: list[str]) -> np.ndarray:
    """The logits that the conversion in a folder gives for the inputs of `_transformers_logits`."""
    if family.is_decoder_only:
        generator = ctranslate2.Generator(str(folder), compute_type="float32", intra_threads=1)
        return np.array(generator.forward_batch([pieces])).squeeze(axis=0)

    translator = ctranslate2.Translator(str(folder), compute_type="float32", intra_threads=1)
    (result,) = translator.translate_batch(
        [pieces],
        [pieces],
        beam_size=1,
        min_decoding_length=0,
        max_decoding_length=len(pieces),
        return_logits_vocab=True,
    )
    return np.stack([np.array(step).ravel() for step in result.logits[0]])
