"""Masked language models: fills each `[MASK]` in a text with its likeliest token."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from .batching import batches_by_length
from .device import Device
from .families.family import Family
from .manifest import Decoding, Manifest
from .outputs import Output
from .predictor import Predictor, ProgressCallback


class MaskFiller(Predictor):
    def __init__(self, family: Family, manifest: Manifest, device: Device, model: Any = None) -> None:
        super().__init__(family, manifest)
        self.method = {"engine": "transformers", "device": device.kind, "precision": "fp32"}
        self.model = family.load().to(device.kind).eval() if model is None else model
        self.mask_id: int = self.vocabulary.tokenizer.mask_token_id
        self.forward = self._forward

    def run(self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any) -> list[Output]:
        """Everything but the masks comes back as it was written. A long text is read in blocks."""
        mask = re.compile(rf"\[MASK\]|{re.escape(self.vocabulary.tokenizer.mask_token)}")
        pieces = [self.vocabulary.encode([piece.rstrip() for piece in mask.split(text)]) for text in texts]
        masked = [[token for piece in row for token in [*piece, self.mask_id]][:-1] for row in pieces]
        guesses: dict[tuple[int, int], list[int]] = {}
        for row, first, logits in self._logits_at_masks(masked):
            logits[:, self.vocabulary.tokenizer.all_special_ids] = -torch.inf
            guesses[row, first] = logits.argmax(-1).tolist()
        tokens = (token for place in sorted(guesses) for token in guesses[place])
        words = (self.vocabulary.decode([token]).removeprefix("##") for token in tokens)
        if advance:
            advance(len(texts))
        return [Output(*mask.subn(lambda _: next(words), text)) for text in texts]

    def guess_blanks(
        self, texts: Sequence[list[int]], blanks: Sequence[NDArray[np.bool_]]
    ) -> list[tuple[float, list[int], list[int]]]:
        """For each text, with its blanks masked: the summed loss, the guesses and the right answers."""
        pairs = list(zip(texts, blanks, strict=True))
        answers = [np.array(ids, int)[blank].tolist() for ids, blank in pairs]
        losses, guesses = [0.0] * len(texts), [list(row) for row in answers]
        masked = [np.where(blank, self.mask_id, ids).tolist() for ids, blank in pairs]
        for row, first, logits in self._logits_at_masks(masked):
            span = slice(first, first + len(logits))
            losses[row] += cross_entropy(logits, torch.tensor(answers[row][span]), reduction="sum").item()
            guesses[row][span] = logits.argmax(-1).tolist()
        return list(zip(losses, guesses, answers, strict=True))

    def _logits_at_masks(self, texts: list[list[int]]) -> Iterator[tuple[int, int, torch.Tensor]]:
        """For each block with masks: its text's number, its first mask's number there, and their logits."""
        places, blocks = [], []
        for row, ids in enumerate(texts):
            first = 0
            for block in self.vocabulary.blocks(ids, self.manifest.source_limit):
                if self.mask_id in block:
                    places.append((row, first))
                    blocks.append(block)
                    first += block.count(self.mask_id)
        for index, logits in self.forward(blocks, self.manifest.decoding):
            yield *places[index], logits

    def _forward(self, blocks: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, torch.Tensor]]:
        for batch in batches_by_length([len(block) for block in blocks], max_tokens=2048, max_rows=64):
            inputs = self.vocabulary.tokenizer.pad({"input_ids": [blocks[i] for i in batch]}, return_tensors="pt")
            with torch.no_grad():
                logits = self.model(**inputs.to(self.model.device)).logits
            for line, index in enumerate(batch):
                yield index, logits[line, inputs["input_ids"][line] == self.mask_id].cpu()
