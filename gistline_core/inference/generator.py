"""Generates summaries and translations, for evaluation, `predict`, the API and the server alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .engines import Engine
from .errors import InputError
from .faithfulness.judge import Judge
from .families.family import Family
from .manifest import Manifest
from .outputs import Output
from .predictor import Predictor, ProgressCallback
from .summarizing import summarize
from .translating import translate
from .writer import Writer


class Generator(Predictor):
    """The predictor for models that write text."""

    def __init__(
        self, family: Family, manifest: Manifest, open_engine: Callable[[], Engine], open_judge: Callable[[], Judge]
    ) -> None:
        super().__init__(family, manifest)  # First, so that its checks fail before the slow opening of the engine.
        engine = open_engine()
        precision = manifest.decoding.quantization.replace("none", "fp32")
        self.method = {"engine": engine.name, "device": engine.device, "precision": precision}
        self.forward = engine.generate
        if manifest.decoding.rerank:
            self.judge = open_judge().findings
            self.method["reranked_by"] = manifest.decoding.judge_name

    def run(self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any) -> list[Output]:
        manifest = self.manifest.with_decoding(**decoding)
        self.family.check_lengths(manifest)
        loaded, asked = self.manifest.decoding, manifest.decoding
        if asked.quantization != loaded.quantization or asked.mbr_samples != loaded.mbr_samples:
            raise InputError("Quantization and MBR are chosen when the model is loaded, not for each call.")
        if asked.rerank and (self.judge is None or asked.judge_name != loaded.judge_name):
            raise InputError("Reranking and its judge are chosen when the model is loaded, not for each call.")

        task = translate if manifest.task == "translate" else summarize
        outputs = task(Writer(self, manifest), texts, advance)
        return [
            replace(output, wrote_nothing=bool(text.strip()) and not output.text.strip() and not output.unreadable)
            for text, output in zip(texts, outputs, strict=True)
        ]
