"""Generation with CTranslate2, on the CPU."""

import json
import os
from collections.abc import Iterator
from typing import Any

import ctranslate2
import numpy as np

from ..batching import batches_by_length
from ..device import Device
from ..families.family import Family
from ..manifest import Decoding
from .conversion import converted

BATCH_TOKENS = 4096


class CTranslateEngine:
    name = "ctranslate2"
    device = "cpu"

    def __init__(self, family: Family, quantization: str, device: Device, keep: bool) -> None:
        cores = device.threads or _usable_cores()
        workers = min(max(1, cores // 8) if device.low_latency else cores, 4)
        with converted(family, keep) as engine_folder:
            self._translator = ctranslate2.Translator(
                str(engine_folder),
                compute_type="int8" if quantization == "int8" else "float32",
                inter_threads=workers,
                intra_threads=cores // workers,
                max_queued_batches=-1,
            )
            self._pieces: list[str] = json.loads((engine_folder / "shared_vocabulary.json").read_bytes())
        self._ids = {piece: number for number, piece in reversed(list(enumerate(self._pieces)))}

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[list[int]]]]:
        workers = self._translator.num_translators
        rows = min(32, -(-len(sources) // workers))
        pending: list[tuple[int, Any]] = []
        for batch in batches_by_length([len(source) for source in sources], BATCH_TOKENS, rows):
            pending.extend(zip(batch, self._submit([sources[row] for row in batch], decoding), strict=True))
            while len(pending) > 2 * workers * rows:  # a short queue, so that Ctrl-C is prompt
                yield self._collect(*pending.pop(0))
        yield from (self._collect(*waiting) for waiting in pending)

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        pieces = [[self._pieces[token] for token in source] for source in sources]
        options = {"beam_size": 1, "max_decoding_length": 1, "min_decoding_length": 0, "max_input_length": 0}
        for result in self._translator.translate_batch(pieces, max_batch_size=1, return_logits_vocab=True, **options):
            yield np.array(result.logits[0][0]).ravel()[tokens].tolist()

    def _submit(self, sources: list[list[int]], decoding: Decoding) -> Any:
        return self._translator.translate_batch(
            [[self._pieces[token] for token in source] for source in sources],
            asynchronous=True,
            beam_size=decoding.num_beams,
            num_hypotheses=decoding.num_beams if decoding.prefer_supported else 1,
            length_penalty=decoding.length_penalty,
            no_repeat_ngram_size=decoding.no_repeat_ngram_size,
            max_decoding_length=decoding.max_new_tokens,
            min_decoding_length=decoding.min_length,
            repetition_penalty=decoding.repetition_penalty,
            max_input_length=0,
        )

    def _collect(self, row: int, result: Any) -> tuple[int, list[list[int]]]:
        return row, [[self._ids[piece] for piece in pieces] for pieces in result.result().hypotheses]


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
