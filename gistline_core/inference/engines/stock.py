"""Generation with transformers: on a GPU, and for models that CTranslate2 does not take."""

import threading
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from ..batching import batches_by_length
from ..manifest import Decoding, generation_config


class TransformersEngine:
    name = "transformers"

    def __init__(self, folder: Path, device: str) -> None:
        self.device = device
        model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False)
        self.model = model.to(device).eval()
        # `generate` fills what is left unset from here, so the checkpoint's own preferences must go.
        self.model.generation_config = GenerationConfig(**generation_config(model.generation_config.to_diff_dict()))
        self._lock = threading.Lock()

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[int]]]:
        tokens = self.model.generation_config
        config = GenerationConfig(**generation_config(tokens.to_diff_dict(), decoding))
        ends = tokens.eos_token_id if isinstance(tokens.eos_token_id, list) else [tokens.eos_token_id]
        budget = (32_768 if self.device == "cuda" else 8_192) // decoding.num_beams
        for batch in batches_by_length([len(source) for source in sources], budget, max_rows=64):
            rows = [torch.tensor(sources[row], device=self.device) for row in batch]
            ids = torch.nn.utils.rnn.pad_sequence(rows, True, tokens.pad_token_id or 0)
            mask = torch.nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in rows], True)
            with self._lock, torch.inference_mode():
                generated = self.model.generate(input_ids=ids, attention_mask=mask, generation_config=config)
            for row, output in zip(batch, generated[:, 1:].tolist(), strict=True):
                yield row, list(takewhile(lambda token: token not in ends, output))
