"""Generation with CTranslate2, on the CPU."""

import json
import math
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
from . import Candidate
from .cache import converted

BATCH_TOKENS = 4096
_BATCH_ROWS = 32
_BATCH_BEAMS = 64  # of all rows together. More are no faster, and leave workers idle at the end
_MAX_WORKERS = 4
_CORES_PER_LOW_LATENCY_WORKER = 8


class CTranslateEngine(ABC):
    """What the CTranslate2 engines share: loading the converted model, and queueing batches for its workers."""

    name = "ctranslate2"
    device = "cpu"
    runner: str
    """The name of the CTranslate2 class that runs the model."""
    vocabulary_file: str
    """The file of the conversion that lists the tokens in the order of their ids."""

    def __init__(self, family: Family, quantization: str, device: Device, keep: bool) -> None:
        cores = device.threads or _usable_cores()
        workers = max(1, cores // _CORES_PER_LOW_LATENCY_WORKER) if device.low_latency else cores
        self._workers = min(workers, _MAX_WORKERS)

        # Loading sets its thread's OpenMP count, which torch shares. On this thread it would leave training one core.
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

        self._ids: dict[str, int] = {}
        for token_id, piece in enumerate(self._pieces):
            self._ids.setdefault(piece, token_id)  # a piece that is listed twice keeps its first id
        self._generation_settings = family.generation_settings

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[Candidate]]]:
        """Each source's index and its candidate outputs, longest source first."""
        most_rows = min(_BATCH_ROWS, math.ceil(_BATCH_BEAMS / decoding.num_beams))
        batch_rows = min(most_rows, math.ceil(len(sources) / self._workers))
        max_pending = 2 * self._workers * batch_rows  # a short queue, so that Ctrl-C is prompt
        options = {
            "asynchronous": True,
            "return_scores": True,
            "beam_size": decoding.num_beams,
            "num_hypotheses": decoding.num_beams if decoding.prefer_supported else 1,
            "length_penalty": decoding.bounded_length_penalty,
            **decoding.model_dump(include={"no_repeat_ngram_size", "repetition_penalty"}),
        }

        pending: list[tuple[int, Any]] = []
        for batch in batches_by_length([len(source) for source in sources], BATCH_TOKENS, batch_rows):
            futures = self._submit([self._to_pieces(sources[row]) for row in batch], decoding, options)
            pending.extend(zip(batch, futures, strict=True))
            while len(pending) > max_pending:
                row, future = pending.pop(0)
                yield row, self._candidates(future.result(), decoding)
        for row, future in pending:
            yield row, self._candidates(future.result(), decoding)

    def _to_pieces(self, ids: list[int]) -> list[str]:
        """The token string of each id, since CTranslate2 takes strings."""
        return [self._pieces[token] for token in ids]

    def _candidates(self, result: Any, decoding: Decoding) -> list[Candidate]:
        """The hypotheses in one source's result."""
        candidates = []
        for ids, score in zip(self._hypotheses(result), result.scores, strict=True):
            # A score is the log probability divided by length ** length_penalty, where the end token counts.
            length = min(len(ids) + 1, decoding.max_new_tokens)
            candidates.append(Candidate(ids, math.exp(score * length ** (decoding.bounded_length_penalty - 1))))
        return candidates

    @abstractmethod
    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        """For each source in order, the logits of these tokens as the first of its output."""

    @abstractmethod
    def _submit(self, sources: list[list[str]], decoding: Decoding, options: dict[str, Any]) -> Any:
        """Queues a batch for generation, and returns a future for each source's result."""

    @abstractmethod
    def _hypotheses(self, result: Any) -> list[list[int]]:
        """The token ids of each hypothesis in one source's result."""


class EncoderDecoderEngine(CTranslateEngine):
    """The CTranslate2 engine for encoder-decoders, such as T5."""

    runner = "Translator"
    vocabulary_file = "shared_vocabulary.json"

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        prefixes = self._forced_prefixes(len(sources))
        results = self._model.translate_batch(
            [self._to_pieces(source) for source in sources],
            prefixes,
            max_decoding_length=2 if prefixes else 1,
            min_decoding_length=0,
            return_logits_vocab=True,
            beam_size=1,
            max_input_length=0,
            max_batch_size=1,
        )
        for result in results:
            last_step = np.array(result.logits[0][-1]).ravel()
            yield last_step[tokens].tolist()

    def _submit(self, sources: list[list[str]], decoding: Decoding, options: dict[str, Any]) -> Any:
        lengths = {"max_decoding_length": decoding.max_new_tokens, "min_decoding_length": decoding.min_length}
        prefixes = self._forced_prefixes(len(sources))
        return self._model.translate_batch(sources, prefixes, max_input_length=0, **lengths, **options)

    def _forced_prefixes(self, rows: int) -> list[list[str]] | None:
        """The forced first token as a target prefix for each of that many rows, or None if the model forces none."""
        first = self._generation_settings.get("forced_bos_token_id")
        return None if first is None else [self._to_pieces([first])] * rows

    def _hypotheses(self, result: Any) -> list[list[int]]:
        return [[self._ids[piece] for piece in pieces] for pieces in result.hypotheses]


class DecoderOnlyEngine(CTranslateEngine):
    """The CTranslate2 engine for decoder-only models, such as Llama."""

    runner = "Generator"
    vocabulary_file = "vocabulary.json"

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        raise NotImplementedError("Only an encoder-decoder judges.")

    def _submit(self, sources: list[list[str]], decoding: Decoding, options: dict[str, Any]) -> Any:
        lengths = {"max_length": decoding.max_new_tokens, "min_length": decoding.min_length}
        ends = self._generation_settings["eos_token_id"]
        return self._model.generate_batch(sources, include_prompt_in_result=False, end_token=ends, **lengths, **options)

    def _hypotheses(self, result: Any) -> list[list[int]]:
        return list(result.sequences_ids)


def _usable_cores() -> int:
    """The number of CPU cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
