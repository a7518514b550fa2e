"""Masked language models: fills each `[MASK]` in a text with its likeliest token."""

import math
import re
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from .batching import batches_by_length
from .device import Device
from .faithfulness.finding import Finding
from .faithfulness.guard import rated
from .families.family import Family
from .manifest import Decoding, Manifest
from .outputs import Output
from .predictor import Predictor, ProgressCallback


class Guesses(NamedTuple):
    """How a model did on the blanks of one text."""

    loss: float
    """The sum over the blanks."""
    guessed: list[int]
    hidden: list[int]
    confidence: float | None


class MaskFiller(Predictor):
    """The predictor for masked language models, such as BERT."""

    def __init__(self, family: Family, manifest: Manifest, device: Device, model: Any = None) -> None:
        super().__init__(family, manifest)
        self.method = {"engine": "transformers", "device": device.kind, "precision": "fp32"}
        self.model = family.load().to(device.kind).eval() if model is None else model
        self.mask_id: int = self.vocabulary.tokenizer.mask_token_id
        self.forward = self._forward

    def run_with_drafts(
        self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any
    ) -> list[Output]:
        """An output for each text, in which each mask is replaced by its likeliest token and the rest is unchanged.

        An output's `tokens` is the number of masks. A long text is read in blocks.
        """
        mask = re.compile(rf"\[MASK\]|{re.escape(self.vocabulary.tokenizer.mask_token)}")
        masked = [self._joined_by_masks(mask.split(text)) for text in texts]

        guesses: dict[tuple[int, int], list[int]] = {}
        log_probabilities: list[list[float]] = [[] for _ in texts]
        for row, first_mask, logits in self._logits_at_masks(masked):
            logits[:, self.vocabulary.tokenizer.all_special_ids] = -torch.inf
            guesses[row, first_mask] = logits.argmax(-1).tolist()
            log_probabilities[row] += logits.log_softmax(-1).amax(-1).tolist()
        if advance:
            advance(len(texts))

        tokens = (token for place in sorted(guesses) for token in guesses[place])
        words = (self.vocabulary.decode([token]).removeprefix("##") for token in tokens)
        outputs = []
        for text, of_masks in zip(texts, log_probabilities, strict=True):
            outputs.append(_output(mask.sub(lambda _: next(words), text), of_masks))
        return outputs

    def guess_blanks(self, texts: Sequence[list[int]], blanks: Sequence[NDArray[np.bool_]]) -> list[Guesses]:
        """The model's guesses for each text, with the tokens that `blanks` flags masked."""
        pairs = list(zip(texts, blanks, strict=True))
        answers = [np.array(ids, int)[blank].tolist() for ids, blank in pairs]
        masked = [np.where(blank, self.mask_id, ids).tolist() for ids, blank in pairs]

        losses = [0.0] * len(texts)
        guesses = [list(row) for row in answers]
        log_probabilities: list[list[float]] = [[] for _ in texts]
        for row, first_mask, logits in self._logits_at_masks(masked):
            span = slice(first_mask, first_mask + len(logits))
            losses[row] += cross_entropy(logits, torch.tensor(answers[row][span]), reduction="sum").item()
            guesses[row][span] = logits.argmax(-1).tolist()
            log_probabilities[row] += logits.log_softmax(-1).amax(-1).tolist()
        confidences = [_output("", of_masks).confidence for of_masks in log_probabilities]
        return list(map(Guesses, losses, guesses, answers, confidences))

    def _joined_by_masks(self, pieces: list[str]) -> list[int]:
        """The token ids of the pieces of a text, with a mask token between each two."""
        ids: list[int] = []
        for piece_ids in self.vocabulary.encode([piece.rstrip() for piece in pieces]):
            ids += [*piece_ids, self.mask_id]
        return ids[:-1]

    def _logits_at_masks(self, texts: list[list[int]]) -> Iterator[tuple[int, int, torch.Tensor]]:
        """For each block with masks: its text's index, how many of that text's masks precede it, its masks' logits."""
        places, blocks = [], []
        for row, ids in enumerate(texts):
            first_mask = 0
            for block in self.vocabulary.blocks(ids, self.manifest.source_limit):
                if self.mask_id in block:
                    places.append((row, first_mask))
                    blocks.append(block)
                    first_mask += block.count(self.mask_id)

        for index, logits in self.forward(blocks, self.manifest.decoding):
            row, first_mask = places[index]
            yield row, first_mask, logits

    def _forward(self, blocks: list[list[int]], decoding: Decoding) -> Iterator[tuple[int, torch.Tensor]]:
        """Each block's index and the model's logits at its masks, longest block first."""
        for batch in batches_by_length([len(block) for block in blocks], max_tokens=2048, max_rows=64):
            inputs = self.vocabulary.tokenizer.pad({"input_ids": [blocks[i] for i in batch]}, return_tensors="pt")
            with torch.no_grad():
                logits = self.model(**inputs.to(self.model.device)).logits
            for line, index in enumerate(batch):
                yield index, logits[line, inputs["input_ids"][line] == self.mask_id].cpu()


def _output(text: str, log_probabilities: list[float]) -> Output:
    """The output with this text, whose masks were filled with tokens of these log probabilities."""
    if not log_probabilities:
        return Output(text=text, confidence=100.0)
    probability = math.exp(fmean(log_probabilities))
    return rated(Output(text=text, tokens=len(log_probabilities), probability=probability), Finding(summary=text))
