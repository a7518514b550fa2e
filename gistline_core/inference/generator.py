"""Generates summaries and translations, for evaluation, `predict`, the API and the server alike."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from .engines import Engine
from .errors import InputError
from .faithfulness.guard import guarded, remembering
from .faithfulness.judge import Judge
from .families.family import Family
from .manifest import GUARD_JUDGE, Manifest
from .outputs import Output
from .predictor import Predictor, ProgressCallback
from .summarizing import summarize
from .translating import translate
from .writer import Writer


class Generator(Predictor):
    """The predictor for models that write text."""

    def __init__(
        self,
        family: Family,
        manifest: Manifest,
        open_engine: Callable[[], Engine],
        open_judge: Callable[[str, str], Judge],
    ) -> None:
        """`open_judge` takes a judge, and the setting that named it."""
        super().__init__(family, manifest)  # First, so that its checks fail before the slow opening of the engine.
        engine = open_engine()
        precision = manifest.decoding.quantization.replace("none", "fp32")
        self.method = {"engine": engine.name, "device": engine.device, "precision": precision}
        self.forward = engine.generate

        decoding, guard = manifest.decoding, manifest.guard
        if decoding.rerank:
            self.rerank_judge = open_judge(decoding.rerank_judge, "generate.rerank_judge").findings
            self.method["reranked_by"] = decoding.judge_name
        if guard and guard.judge:
            if _shares_a_judge(manifest):
                self.guard_judge = self.rerank_judge
            else:
                self.guard_judge = open_judge(guard.judge, GUARD_JUDGE).findings
            self.method["guarded_by"] = str(guard.judge_name)

    def run_with_drafts(
        self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any
    ) -> list[Output]:
        manifest = self.manifest.with_decoding(**decoding)
        self.family.check_lengths(manifest)
        loaded, asked = self.manifest.decoding, manifest.decoding
        if asked.quantization != loaded.quantization or asked.mbr_samples != loaded.mbr_samples:
            raise InputError("quantization and mbr_samples are set when the model is loaded, and not for each call.")
        if asked.rerank and (not self.rerank_judge or asked.judge_name != loaded.judge_name):
            raise InputError("Reranking and its judge are chosen when the model is loaded, not for each call.")

        task = translate if manifest.task == "translate" else summarize
        predictor = copy(self)
        if self.rerank_judge and _shares_a_judge(self.manifest):  # The guard may ask what reranking has asked already.
            predictor.rerank_judge = predictor.guard_judge = remembering(self.rerank_judge)
        written = task(Writer(predictor, manifest), texts, advance)
        outputs = [
            replace(output, wrote_nothing=bool(text.strip()) and not output.text.strip() and not output.unreadable)
            for text, output in zip(texts, written, strict=True)
        ]
        return guarded(predictor, texts, outputs)


def _shares_a_judge(manifest: Manifest) -> bool:
    """Whether the model reranks with the judge of its guard."""
    decoding, guard = manifest.decoding, manifest.guard
    return decoding.rerank > 0 and guard is not None and guard.judge == decoding.rerank_judge
