"""What the tasks that write a text for a text have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gistline_core.errors import InputError
from gistline_core.scoring.metrics import ROUGE_METRICS, TEXT_METRICS, measure_texts
from gistline_core.scoring.statistics import Measured, overall, ratio
from gistline_core.tasks.task import Example, Task

if TYPE_CHECKING:
    from gistline_core.config.scores import ScoreSettings
    from gistline_core.data.rows import Rows
    from gistline_core.inference.manifest import Manifest
    from gistline_core.inference.predictor import Advance, Output, Predictor
    from gistline_core.inference.vocabulary import Vocabulary
    from gistline_core.scoring.evaluation import Results

T5_FAMILY = ("t5", "mt5", "umt5", "longt5")


class Seq2Seq(Task):
    metrics = TEXT_METRICS
    model_class = "AutoModelForSeq2SeqLM"
    multilingual_model = "google/mt5-small"

    def check_model(self, name: str, config: dict[str, Any]) -> None:
        if not config.get("is_encoder_decoder", config.get("model_type") in T5_FAMILY):
            raise InputError(
                f"{name} is a {config.get('model_type')} model, and {self.name} needs an encoder-decoder.\n"
                "Use --model small, base or large, or another T5, BART or Marian model."
            )

    def examples(
        self, source: list[int], target: list[int], vocabulary: Vocabulary, manifest: Manifest
    ) -> list[Example]:
        input_ids = vocabulary.frame(source, manifest.max_source_length)
        return [Example(input_ids, vocabulary.frame(target, manifest.max_target_length))]

    def evaluate(self, predictor: Predictor, rows: Rows, settings: ScoreSettings, advance: Advance) -> Results:
        from gistline_core.scoring.evaluation import Results

        outputs, references = _generate(predictor, rows, advance)
        texts = [output.text for output in outputs]
        measured = measure_texts(texts, references, settings) | _lengths(outputs)
        cut, in_parts = sum(one.source_was_cut for one in outputs), sum(one.read_in_parts for one in outputs)
        return Results(texts, references, measured, sources_cut=cut, sources_in_parts=in_parts)

    def validate(self, predictor: Predictor, rows: Rows, settings: ScoreSettings, advance: Advance) -> dict[str, float]:
        rouge = [name for name in settings.metrics if name in ROUGE_METRICS]
        others = settings.model_copy(update={"metrics": [name for name in settings.metrics if name not in rouge]})
        results = self.evaluate(predictor, rows, others, advance)
        scores = {name: overall(name, one.rows) for name, one in results.measured.items()}
        if not rouge:
            return scores
        from gistline_core.scoring.hf_evaluate import Rouge

        texts = {"predictions": results.predictions, "references": results.references}
        options = {"metrics": rouge, "stem": settings.stem, "combine": settings.references}
        return dict(Rouge(keep_in_memory=True).compute(**texts, **options)) | scores


def _generate(predictor: Predictor, rows: Rows, advance: Advance) -> tuple[list[Output], list[list[str]]]:
    """References are the original text: decoded labels would be cut to the length limit."""
    outputs, references = [], []
    for batch in rows.batches():
        outputs += predictor.run(batch["source"].to_pylist(), advance)
        references += batch["targets"].to_pylist()
    return outputs, references


def _lengths(outputs: list[Output]) -> dict[str, Measured]:
    return {
        "gen_len": ratio([output.tokens for output in outputs], "unit:tokens"),
        "at_limit": ratio([100 * output.reached_limit for output in outputs], "unit:percent"),
    }
