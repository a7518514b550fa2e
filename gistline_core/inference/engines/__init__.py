"""Engines turn token ids into token ids: CTranslate2 where the model converts, transformers otherwise."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import ctranslate2

from ...errors import InputError
from ..manifest import Decoding
from ..predictor import Hardware
from .conversion import NotConvertible
from .ctranslate import CTranslateEngine


class Engine(Protocol):
    name: str
    device: str

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[int]]]:
        """Each source's number with its output, which has no start or end token, as they are finished."""


def open_engine(
    folder: Path, config: dict[str, Any], quantization: str, hardware: Hardware, keep: bool = True
) -> Engine:
    device = hardware.device or ("cuda" if _has_gpu() else "cpu")
    if device == "cpu" or quantization == "int8":
        try:
            return CTranslateEngine(folder, config, quantization, hardware.threads, keep)
        except NotConvertible as cause:
            if quantization == "int8":
                raise InputError(f"int8 needs CTranslate2, and {cause}. Set generate.quantization=none.") from cause
            logging.getLogger("gistline").info(f"Generating with transformers, since {cause}.")
    from .stock import TransformersEngine

    return TransformersEngine(folder, device)


def _has_gpu() -> bool:
    if not ctranslate2.get_cuda_device_count():  # spares most machines the import of torch
        return False
    import torch

    return torch.cuda.is_available()
