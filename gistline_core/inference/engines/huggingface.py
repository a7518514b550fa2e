"""Generation with transformers: on a GPU, and for models that CTranslate2 does not take."""

import threading
from collections.abc import Iterator
from itertools import takewhile

import torch
from transformers import BatchEncoding, GenerationConfig

from ..batching import batches_by_length
from ..families.family import Family
from ..manifest import Decoding, generation_config


class TransformersEngine:
    name = "transformers"

    def __init__(self, family: Family, device: str) -> None:
        self.family, self.device = family, device
        self.model = model = family.load().to(device).eval()
        # `generate` fills what is left unset from here, so the checkpoint's own preferences must go.
        self.model.generation_config = GenerationConfig(**generation_config(model.generation_config.to_diff_dict()))
        self._lock = threading.Lock()

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[int]]]:
        tokens = self.model.generation_config
        config = GenerationConfig(**generation_config(tokens.to_diff_dict(), decoding))
        ends = tokens.eos_token_id if isinstance(tokens.eos_token_id, list) else [tokens.eos_token_id]
        budget = (32_768 if self.device == "cuda" else 8_192) // decoding.num_beams
        for batch in batches_by_length([len(source) for source in sources], budget, max_rows=64):
            inputs = self.family.pad_inputs([sources[row] for row in batch])
            with self._lock, torch.inference_mode():
                generated = self.model.generate(**BatchEncoding(inputs).to(self.device), generation_config=config)
            for row, output in zip(batch, generated[:, 1:].tolist(), strict=True):
                yield row, list(takewhile(lambda token: token not in ends, output))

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
