"""Generation with transformers: on a GPU, and for models that CTranslate2 does not take."""

import threading
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import torch
from transformers import BatchEncoding, GenerationConfig, LogitsProcessorList

from ..batching import batches_by_length
from ..families.family import Family
from ..manifest import Decoding, generation_config

_TOP_K, _TEMPERATURE = 10, 0.6


class TransformersEngine:
    name = "transformers"

    def __init__(self, family: Family, device: str) -> None:
        self.family, self.device = family, device
        self.model = model = family.load().to(device).eval()
        # `generate` fills what is left unset from here, so the checkpoint's own preferences must go.
        self.model.generation_config = GenerationConfig(**generation_config(model.generation_config.to_diff_dict()))
        self._lock = threading.Lock()

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[list[int]]]]:
        if decoding.mbr_samples:
            yield from ((row, self._sample(source, decoding)) for row, source in enumerate(sources))
            return
        count = decoding.num_beams if decoding.prefer_supported else 1
        budget = (32_768 if self.device == "cuda" else 8_192) // decoding.num_beams
        for batch in batches_by_length([len(source) for source in sources], budget, max_rows=64):
            outputs = self._generate(self.family.pad_inputs([sources[row] for row in batch]), decoding, count)
            yield from ((row, outputs[at * count : (at + 1) * count]) for at, row in enumerate(batch))

    def _sample(self, source: list[int], decoding: Decoding) -> list[list[int]]:
        """Adding Gumbel noise makes a greedy choice a draw. It has its own seed, so a text always gets one answer."""
        noise = torch.Generator().manual_seed(0)

        def perturbed(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            top = scores.topk(min(_TOP_K, scores.shape[1]))
            gumbel = -torch.empty(top.values.shape).exponential_(generator=noise).log().to(scores.device)
            return torch.full_like(scores, -torch.inf).scatter(1, top.indices, top.values / _TEMPERATURE + gumbel)

        inputs = self.family.pad_inputs([source] * decoding.mbr_samples)
        return self._generate(inputs, decoding.model_copy(update={"num_beams": 1}), 1, perturbed)

    def _generate(self, inputs: Any, decoding: Decoding, count: int, *processors: Any) -> list[list[int]]:
        tokens = self.model.generation_config
        config = GenerationConfig(**generation_config(tokens.to_diff_dict(), decoding), num_return_sequences=count)
        ends = tokens.eos_token_id if isinstance(tokens.eos_token_id, list) else [tokens.eos_token_id]
        with self._lock, torch.inference_mode():
            generated = self.model.generate(
                **BatchEncoding(inputs).to(self.device),
                generation_config=config,
                logits_processor=LogitsProcessorList(processors),
            )
        return [list(takewhile(lambda token: token not in ends, output)) for output in generated[:, 1:].tolist()]

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        opening = [
            self.model.generation_config.decoder_start_token_id,
            self.model.generation_config.forced_bos_token_id,
        ]
        start = [token for token in opening if token is not None]
        for first in range(0, len(sources), 8):
            inputs = self.family.pad_inputs(batch := sources[first : first + 8])
            inputs["decoder_input_ids"] = torch.tensor([start] * len(batch))
            with self._lock, torch.inference_mode():
                logits = self.model(**BatchEncoding(inputs).to(self.device)).logits
            yield from logits[:, -1, tokens].tolist()
