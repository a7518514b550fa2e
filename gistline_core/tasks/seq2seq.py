"""The base of the text-to-text tasks: summarizing and translating."""

from gistline_core.data.rows import Rows
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.outputs import OutputProblems
from gistline_core.inference.predictor import Predictor, ProgressCallback
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.tasks.task import Example, Task


class Seq2Seq(Task):
    """A task in which the model writes a target text for each source text."""

    ability = "generate"
    needs_model = "one that writes text.\nUse --model small, base or large, or another such as BART or SmolLM."
    multilingual_model = "google/mt5-small"

    def examples(
        self, source: list[int], target: list[int], vocabulary: Vocabulary, manifest: Manifest
    ) -> list[Example]:
        input_ids = vocabulary.frame(source, manifest.max_source_length)
        labels = vocabulary.frame(target, manifest.max_target_length, target=True)
        return [Example(input_ids, labels)]

    def _predict(self, predictor: Predictor, rows: Rows, seed: int, advance: ProgressCallback) -> Predictions:
        outputs = []
        for batch in rows.batches():
            outputs += predictor.run_with_drafts(batch["source"].to_pylist(), advance)

        predictions = []
        for row, output in zip(rows, outputs, strict=True):
            counts: dict[str, float] = {"tokens": output.tokens, "reached_limit": output.reached_limit}
            predictions.append(
                Prediction(
                    source=row["source"],
                    references=row["targets"],
                    text=output.text,
                    confidence=output.confidence,
                    withheld=output.withheld,
                    counts=counts,
                )
            )
        return Predictions(rows=predictions, problems=OutputProblems.of(outputs, predictor.manifest))
