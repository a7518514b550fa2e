"""Generation with CTranslate2, on the CPU."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ctranslate2
import numpy as np

from ..batching import batches_by_length
from ..device import Device
from ..families.family import Family
from ..manifest import Decoding
from .conversion import converted

BATCH_TOKENS = 4096


class CTranslateEngine(ABC):
    name = "ctranslate2"
    device = "cpu"
    runner: str
    vocabulary_file: str

    def __init__(self, family: Family, quantization: str, device: Device, keep: bool) -> None:
        cores = device.threads or _usable_cores()
        self._workers = min(max(1, cores // 8) if device.low_latency else cores, 4)
        # Loading sets its thread's OpenMP count, which torch shares: here, it would leave training one core.
        with converted(family, keep) as engine_folder, ThreadPoolExecutor(1) as other_thread:
            self._model = other_thread.submit(
                getattr(ctranslate2, self.runner),
                str(engine_folder),
                compute_type="int8" if quantization == "int8" else "float32",
                inter_threads=self._workers,
                intra_threads=cores // self._workers,
                max_queued_batches=-1,
            ).result()
            self._pieces: list[str] = json.loads((engine_folder / self.vocabulary_file).read_bytes())
        self._ids = {piece: number for number, piece in reversed(list(enumerate(self._pieces)))}
        self._tokens = family.generation_settings

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[list[int]]]]:
        rows = min(32, -(-len(sources) // self._workers))
        options = {
            "asynchronous": True,
            "beam_size": decoding.num_beams,
            "num_hypotheses": decoding.num_beams if decoding.prefer_supported else 1,
            **decoding.model_dump(include={"length_penalty", "no_repeat_ngram_size", "repetition_penalty"}),
        }
        pending: list[tuple[int, Any]] = []
        for batch in batches_by_length([len(source) for source in sources], BATCH_TOKENS, rows):
            results = self._submit([self._spelled(sources[row]) for row in batch], decoding, options)
            pending.extend(zip(batch, results, strict=True))
            while len(pending) > 2 * self._workers * rows:  # a short queue, so that Ctrl-C is prompt
                row, result = pending.pop(0)
                yield row, self._candidates(result.result())
        yield from ((row, self._candidates(result.result())) for row, result in pending)

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        raise NotImplementedError("Only an encoder-decoder judges.")

    def _spelled(self, ids: list[int]) -> list[str]:
        return [self._pieces[token] for token in ids]

    @abstractmethod
    def _submit(self, sources: list[list[str]], decoding: Decoding, options: dict[str, Any]) -> Any: ...

    @abstractmethod
    def _candidates(self, result: Any) -> list[list[int]]: ...


class EncoderDecoderEngine(CTranslateEngine):
    runner, vocabulary_file = "Translator", "shared_vocabulary.json"

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        options = {"beam_size": 1, "min_decoding_length": 0, "max_input_length": 0, "max_batch_size": 1}
        forced = self._forced(len(sources))
        results = self._model.translate_batch(
            list(map(self._spelled, sources)),
            forced,
            max_decoding_length=2 if forced else 1,
            return_logits_vocab=True,
            **options,
        )
        yield from (np.array(result.logits[0][-1]).ravel()[tokens].tolist() for result in results)

    def _submit(self, sources: list[list[str]], decoding: Decoding, options: dict[str, Any]) -> Any:
        lengths = {"max_decoding_length": decoding.max_new_tokens, "min_decoding_length": decoding.min_length}
        return self._model.translate_batch(sources, self._forced(len(sources)), max_input_length=0, **lengths | options)

    def _forced(self, rows: int) -> list[list[str]] | None:
        first = self._tokens.get("forced_bos_token_id")
        return None if first is None else [self._spelled([first])] * rows

    def _candidates(self, result: Any) -> list[list[int]]:
        return [[self._ids[piece] for piece in pieces] for pieces in result.hypotheses]


class DecoderOnlyEngine(CTranslateEngine):
    runner, vocabulary_file = "Generator", "vocabulary.json"

    def _submit(self, sources: list[list[str]], decoding: Decoding, options: dict[str, Any]) -> Any:
        lengths = {"max_length": decoding.max_new_tokens, "min_length": decoding.min_length}
        ends = self._tokens["eos_token_id"]
        return self._model.generate_batch(sources, include_prompt_in_result=False, end_token=ends, **lengths | options)

    def _candidates(self, result: Any) -> list[list[int]]:
        return list(result.sequences_ids)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
