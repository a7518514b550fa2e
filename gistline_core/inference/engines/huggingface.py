"""Generation with transformers: on a GPU, and for models that CTranslate2 does not take."""

import math
import threading
from collections.abc import Iterator
from itertools import takewhile
from statistics import fmean
from typing import Any

import torch
from transformers import (
    BatchEncoding,
    GenerationConfig,
    LogitsProcessorList,
    NoRepeatNGramLogitsProcessor,
    RepetitionPenaltyLogitsProcessor,
)

from ..batching import batches_by_length, judged_in_order, run_batches
from ..device import Device
from ..families.family import Family
from ..manifest import Decoding, generation_config
from . import Candidate

_TOP_K, _TEMPERATURE = 10, 0.6  # of the samples for MBR
_CUDA_BATCH_ROWS = 256
_CPU_BATCH_ROWS = 64
_CPU_BATCH_TOKENS = 10_240
_CPU_LOGITS_BATCH_ROWS = 8
_LESS_MEMORY = "Lower generate.num_beams or generate.max_source_length, or use a smaller model."


class TransformersEngine:
    """The `Engine` that runs a model with transformers' `generate`."""

    name = "transformers"

    def __init__(self, family: Family, device: Device, bf16: bool = False, model: Any = None) -> None:
        self.family = family
        self.device = device.kind
        dtype = "bfloat16" if device.precision("bf16" if bf16 else "fp32") == "bf16" else "float32"
        self.model = _load(family, self.device, dtype) if model is None else model
        self._tokens = generation_config(self.model.generation_config.to_diff_dict())
        # With a static cache, transformers compiles the decoding step.
        self.cache = "static" if bf16 and self.device == "cuda" and device.has_compiler else None
        self._lock = threading.Lock()

    def generate(self, sources: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, list[Candidate]]]:
        """Each source's index and its candidate outputs. Batches are halved if memory runs out."""
        if decoding.mbr_samples:
            for row, source in enumerate(sources):
                yield row, self._sample(source, decoding)
            return

        per_source = decoding.num_beams if decoding.prefer_supported else 1
        lengths = [len(source) + decoding.max_new_tokens for source in sources]
        max_tokens = self._batch_tokens(max(lengths, default=0)) // decoding.num_beams
        max_rows = _CUDA_BATCH_ROWS if self.device == "cuda" else _CPU_BATCH_ROWS

        def generate_for(batch: list[int]) -> list[Candidate]:
            return self._generate(self.family.pad_inputs([sources[row] for row in batch]), decoding, per_source)

        batches = batches_by_length(lengths, max_tokens, max_rows)
        for batch, outputs in run_batches(generate_for, batches, "generating", _LESS_MEMORY):
            for position, row in enumerate(batch):
                yield row, outputs[position * per_source : (position + 1) * per_source]

    def _batch_tokens(self, longest: int) -> int:
        """The most tokens in a batch whose longest sequence has that many: on CUDA, what half the free memory holds."""
        if self.device != "cuda":
            return _CPU_BATCH_TOKENS

        # A token needs its keys and values in every layer, and the working space of one layer.
        config = self.model.config.get_text_config()
        cached_values = 2 * config.num_hidden_layers * config.hidden_size
        working_values = 16 * config.hidden_size + 3 * config.num_attention_heads * longest
        free_bytes = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return int(free_bytes / 2 / (cached_values + working_values) / self.model.dtype.itemsize)

    def _sample(self, source: list[int], decoding: Decoding) -> list[Candidate]:
        """The `mbr_samples` outputs for one source, drawn by top-k sampling.

        Adding Gumbel noise turns a greedy choice into a draw. The noise has its own seed, so a text always gets the
        same samples.
        """
        noise = torch.Generator().manual_seed(0)

        def perturbed(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            top = scores.topk(min(_TOP_K, scores.shape[1]))
            gumbel = -torch.empty(top.values.shape).exponential_(generator=noise).log().to(scores.device)
            return torch.full_like(scores, -torch.inf).scatter(1, top.indices, top.values / _TEMPERATURE + gumbel)

        inputs = self.family.pad_inputs([source] * decoding.mbr_samples)
        return self._generate(inputs, decoding.model_copy(update={"num_beams": 1}), 1, perturbed)

    def _generate(self, inputs: Any, decoding: Decoding, per_source: int, *processors: Any) -> list[Candidate]:
        """The `per_source` outputs for each row of a padded batch, in one flat list.

        `processors` are further logits processors, which change the choice of a token and not its probability.
        """
        settings = generation_config(self._tokens, decoding)
        start = inputs["input_ids"].shape[1] if self.family.is_decoder_only else 1
        likeliest = _LikeliestTokens(_TOP_K + decoding.num_beams)
        processors = (*_pop_repetition_rules(settings, start), likeliest, *processors)
        config = GenerationConfig(
            **settings, num_return_sequences=per_source, cache_implementation=self.cache, return_dict_in_generate=True
        )

        with self._lock, torch.inference_mode():
            # `generate` fills unset settings from the model's own config, so that is swapped out for the call.
            model_config = self.model.generation_config
            self.model.generation_config = GenerationConfig(**self._tokens)
            try:
                generated = self.model.generate(
                    **BatchEncoding(inputs).to(self.device),
                    generation_config=config,
                    logits_processor=LogitsProcessorList(processors),
                )
            finally:
                self.model.generation_config = model_config

        ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
        outputs = generated.sequences[:, start:]
        log_probabilities = likeliest.log_probabilities(outputs, generated.get("beam_indices"))
        candidates = []
        for output, of_tokens in zip(outputs.tolist(), log_probabilities.tolist(), strict=True):
            ids = list(takewhile(lambda token: token not in ends, output))
            candidates.append(Candidate(ids, math.exp(fmean(of_tokens[: len(ids) + 1]))))
        return candidates

    def first_logits(self, sources: list[list[int]], tokens: list[int]) -> Iterator[list[float]]:
        """For each source in order, the logits of these tokens as the first of its output."""
        start = [self._tokens[key] for key in ("decoder_start_token_id", "forced_bos_token_id") if key in self._tokens]

        def logits_for(batch: list[int]) -> Any:
            inputs = self.family.pad_inputs([sources[row] for row in batch])
            inputs["decoder_input_ids"] = torch.tensor([start] * len(batch))
            with self._lock, torch.inference_mode():
                logits = self.model(**BatchEncoding(inputs).to(self.device), use_cache=False).logits
            return logits[:, -1, tokens].tolist()

        lengths = [len(source) for source in sources]
        max_rows = _CUDA_BATCH_ROWS if self.device == "cuda" else _CPU_LOGITS_BATCH_ROWS
        batches = batches_by_length(lengths, self._batch_tokens(max(lengths, default=0)), max_rows)
        return iter(judged_in_order(logits_for, batches))


class _LikeliestTokens:
    """A logits processor that changes nothing, and notes the log probabilities of each step's likeliest tokens.

    Every token that is written is among them. transformers' own `output_scores` keeps the whole vocabulary for each
    step, which takes gigabytes.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._steps: list[Any] = []

    def __call__(self, _: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        self._steps.append(scores.log_softmax(-1).topk(min(self._count, scores.shape[1])))
        return scores

    def log_probabilities(self, outputs: torch.Tensor, beam_indices: torch.Tensor | None) -> torch.Tensor:
        """The log probability of each token of the outputs. `beam_indices` says which beam wrote each one."""
        rows = torch.arange(len(outputs))[:, None] if beam_indices is None else beam_indices
        steps = torch.arange(outputs.shape[1])
        tokens = torch.stack([top.indices for top in self._steps])[steps, rows]
        values = torch.stack([top.values for top in self._steps])[steps, rows]
        # A token that is not listed lost a tie with the last one that is.
        return values.where(tokens == outputs[..., None], values[..., -1:]).amax(-1)


def _load(family: Family, device: str, dtype: str) -> Any:
    """The family's model on a device, ready to generate, with weights that no longer depend on its files."""
    model = family.load(dtype=dtype).to(device).eval()
    # transformers maps the file into memory, so later damage to it would change a running server's answers.
    for weight in model.parameters():
        weight.data = weight.data.clone()
    return model


def _pop_repetition_rules(settings: dict[str, Any], prompt_length: int) -> list[Any]:
    """Removes the rules against repetition from `settings`, and returns them as logits processors that skip the prompt.

    The rules are meant for the output only, and transformers would apply them to what precedes it too.
    """
    rules: list[Any] = []
    if penalty := settings.pop("repetition_penalty", None):
        rules.append(RepetitionPenaltyLogitsProcessor(penalty))
    if size := settings.pop("no_repeat_ngram_size"):
        rules.append(NoRepeatNGramLogitsProcessor(size))
    return [lambda ids, scores, rule=rule: rule(ids[:, prompt_length:], scores) for rule in rules]
