"""Generation with transformers: on a GPU, and for models that CTranslate2 does not take."""

import threading
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import torch
from transformers import (
    BatchEncoding,
    GenerationConfig,
    LogitsProcessorList,
    NoRepeatNGramLogitsProcessor,
    RepetitionPenaltyLogitsProcessor,
)

from .. import log
from ..batching import batches_by_length
from ..device import Device, is_out_of_memory
from ..errors import GistlineError
from ..families.family import Family
from ..manifest import Decoding, generation_config

_TOP_K, _TEMPERATURE = 10, 0.6


class TransformersEngine:
    name = "transformers"

    def __init__(self, family: Family, device: Device, bf16: bool = False, model: Any = None) -> None:
        self.family, self.device = family, device.kind
        dtype = torch.bfloat16 if device.precision("bf16" if bf16 else "fp32") == "bf16" else torch.float32
        self.model = family.load().to(self.device, dtype).eval() if model is None else model
        self._tokens = generation_config(self.model.generation_config.to_diff_dict())
        # With a static cache, transformers compiles the decoding step.
        self.cache = "static" if bf16 and self.device == "cuda" else None
        self._lock = threading.Lock()

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[list[int]]]]:
        if decoding.mbr_samples:
            yield from ((row, self._sample(source, decoding)) for row, source in enumerate(sources))
            return
        count = decoding.num_beams if decoding.prefer_supported else 1
        lengths = [len(source) + decoding.max_new_tokens for source in sources]
        budget = self._batch_tokens(max(lengths, default=0)) // decoding.num_beams
        waiting = list(batches_by_length(lengths, budget, max_rows=256 if self.device == "cuda" else 64))
        while waiting:
            batch = waiting.pop(0)
            try:
                outputs = self._generate(self.family.pad_inputs([sources[row] for row in batch]), decoding, count)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise GistlineError(
                        "Out of memory while generating, even for one text at a time.\n"
                        "Lower generate.num_beams or generate.max_source_length, or use a smaller model."
                    ) from None
                log.info(f"Out of memory while generating for {len(batch)} texts at a time. Going on with half.")
                waiting = [half for one in (batch, *waiting) for half in (one[::2], one[1::2]) if half]
                continue
            yield from ((row, outputs[at * count : (at + 1) * count]) for at, row in enumerate(batch))

    def _batch_tokens(self, longest: int) -> int:
        """On a GPU, as many as half its free memory holds: a token has its cache, and one layer's working space."""
        if self.device != "cuda":
            return 10_240
        config = self.model.config
        numbers = (2 * config.num_hidden_layers + 16) * config.hidden_size + 3 * config.num_attention_heads * longest
        free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return int(free / 2 / numbers / self.model.dtype.itemsize)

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
        settings = generation_config(self._tokens, decoding)
        start = inputs["input_ids"].shape[1] if self.family.is_decoder_only else 1
        processors = (*_sparing_the_prompt(settings, start), *processors)
        config = GenerationConfig(**settings, num_return_sequences=count, cache_implementation=self.cache)
        ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
        with self._lock, torch.inference_mode():
            # `generate` fills what is left unset from the model's own preferences, so those step aside.
            own, self.model.generation_config = self.model.generation_config, GenerationConfig(**self._tokens)
            try:
                generated = self.model.generate(
                    **BatchEncoding(inputs).to(self.device),
                    generation_config=config,
                    logits_processor=LogitsProcessorList(processors),
                )
            finally:
                self.model.generation_config = own
        return [list(takewhile(lambda token: token not in ends, output)) for output in generated[:, start:].tolist()]

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        start = [self._tokens[key] for key in ("decoder_start_token_id", "forced_bos_token_id") if key in self._tokens]
        for first in range(0, len(sources), 8):
            inputs = self.family.pad_inputs(batch := sources[first : first + 8])
            inputs["decoder_input_ids"] = torch.tensor([start] * len(batch))
            with self._lock, torch.inference_mode():
                logits = self.model(**BatchEncoding(inputs).to(self.device)).logits
            yield from logits[:, -1, tokens].tolist()


def _sparing_the_prompt(settings: dict[str, Any], width: int) -> Iterator[Any]:
    """Takes the rules against repeating out of `settings`: they are for the output, not for what precedes it."""
    rules: list[Any] = []
    if penalty := settings.pop("repetition_penalty", None):
        rules.append(RepetitionPenaltyLogitsProcessor(penalty))
    if size := settings.pop("no_repeat_ngram_size"):
        rules.append(NoRepeatNGramLogitsProcessor(size))
    return (lambda ids, scores, rule=rule: rule(ids[:, width:], scores) for rule in rules)
