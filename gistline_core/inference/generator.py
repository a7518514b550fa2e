"""Summaries and translations: the path that evaluation, `predict`, the API and the server share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import InputError
from .device import Device
from .engines import open_engine
from .families.family import Family
from .long_inputs import split_to_fit
from .manifest import Manifest
from .predictor import Advance, Output, Predictor

# Each round shrinks a text about tenfold, so this covers a book. What is still too long then is cut.
MAX_SUMMARY_ROUNDS = 4


class Generator(Predictor):
    def __init__(self, family: Family, manifest: Manifest, device: Device, keep_engine: bool) -> None:
        super().__init__(family, manifest)
        self.engine = open_engine(family, manifest.decoding.quantization, device, keep_engine)
        precision = "int8" if manifest.decoding.quantization == "int8" else "fp32"
        self.method = {"engine": self.engine.name, "device": self.engine.device, "precision": precision}

    def run(self, texts: Sequence[str], advance: Advance | None = None, **decoding: Any) -> list[Output]:
        manifest = self.manifest.with_decoding(**decoding)
        self.family.check_lengths(manifest)
        if manifest.decoding.quantization != self.manifest.decoding.quantization:
            raise InputError("Quantization is chosen when the model is loaded, not for each call.")
        rounds = MAX_SUMMARY_ROUNDS if manifest.decoding.long_inputs == "chunk" else 0
        return self._generate(texts, manifest, rounds, advance or (lambda count: None))

    def _generate(self, texts: Sequence[str], manifest: Manifest, rounds: int, advance: Advance) -> list[Output]:
        room = self.vocabulary.room(manifest.source_limit)
        sources = self.vocabulary.encode([manifest.prefix + text for text in texts])
        outputs = [Output()] * len(texts)
        direct = [row for row, text in enumerate(texts) if text.strip()]
        advance(len(texts) - len(direct))
        if rounds:
            for row in (row for row in direct if len(sources[row]) > room):
                outputs[row] = replace(self._generate_in_parts(texts[row], manifest, rounds), read_in_parts=True)
                advance(1)
            direct = [row for row in direct if len(sources[row]) <= room]

        framed = (self.vocabulary.frame(sources[row], manifest.source_limit) for row in direct)
        for index, ids in self.engine.generate(list(framed), manifest.decoding):
            outputs[direct[index]] = Output(
                text=self.vocabulary.decode(ids),
                tokens=len(ids),
                reached_limit=len(ids) >= manifest.decoding.max_new_tokens,
                source_was_cut=len(sources[direct[index]]) > room,
            )
            advance(1)
        return outputs

    def _generate_in_parts(self, text: str, manifest: Manifest, rounds: int) -> Output:
        """Translations of the parts are joined; summaries of the parts are summarised in turn."""
        room = self.vocabulary.room(manifest.source_limit) - len(self.vocabulary.encode([manifest.prefix])[0])
        if manifest.task == "translate":  # leave the translation space to be longer than its source
            room = min(room, manifest.decoding.max_new_tokens // 2)
        parts = self._generate(split_to_fit(text, self.vocabulary, max(room, 1)), manifest, 0, lambda count: None)
        joined = Output(
            text=" ".join(part.text for part in parts if part.text),
            tokens=sum(part.tokens for part in parts),
            reached_limit=any(part.reached_limit for part in parts),
            source_was_cut=any(part.source_was_cut for part in parts),
        )
        if manifest.task == "translate":
            return joined
        (summary,) = self._generate([joined.text], manifest, rounds - 1, lambda count: None)
        return replace(summary, source_was_cut=summary.source_was_cut or joined.source_was_cut)
