from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from gistline_core.config import Parameters, TrainSettings
from gistline_core.data.readers import ColumnSpec
from gistline_core.data.rows import Rows
from gistline_core.files import hash_values
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.predictor import Predictor, ProgressCallback
from gistline_core.inference.vocabulary import IGNORED, Vocabulary
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.tasks.task import Example, Task

if TYPE_CHECKING:
    from gistline_core.inference.mask_filler import MaskFiller

# Fixed, so that models trained with different masking are still scored on the same blanks.
SCORED_SHARE = 0.15


class MaskedLM(Task):
    name = "mlm"
    columns = ColumnSpec(
        ("source",), (("text",), ("sentence",), ("document",), ("source",)), sample="mlm", sources_are_long=True
    )
    ability = "fill-mask"
    needs_model = "one that fills masks.\nUse a BERT-like model, such as distilbert/distilbert-base-uncased."
    validation_metrics = ("perplexity", "accuracy")
    multilingual_model = "google-bert/bert-base-multilingual-cased"
    cuts_long_texts = False

    def examples(
        self, source: list[int], target: list[int], vocabulary: Vocabulary, manifest: Manifest
    ) -> list[Example]:
        return [Example(block, []) for block in vocabulary.blocks(source, manifest.max_source_length)]

    def present(
        self, stored: Example, vocabulary: Vocabulary, train: TrainSettings, random: np.random.Generator
    ) -> Example:
        """BERT's recipe: of the chosen tokens, 80% are masked, 10% replaced at random and 10% left."""
        ids = np.array(stored.input_ids)
        chosen = np.zeros(len(ids), bool)
        chosen[vocabulary.text_span] = _choose(len(ids[vocabulary.text_span]), train.mlm_probability, random)
        fate = random.random(len(ids))
        shown = np.where(chosen & (fate < 0.9), random.integers(vocabulary.tokenizer.vocab_size, size=len(ids)), ids)
        shown[chosen & (fate < 0.8)] = vocabulary.tokenizer.mask_token_id
        return Example(shown.tolist(), np.where(chosen, ids, IGNORED).tolist())

    def prediction_seed(self, parameters: Parameters) -> int:
        return parameters.score.seed

    def _predict(self, predictor: Predictor, rows: Rows, seed: int, advance: ProgressCallback) -> Predictions:
        """A row's prediction is the model's guesses for its blanks; its reference is what stood there."""
        filler, tokenizer, predictions = cast("MaskFiller", predictor), predictor.vocabulary.tokenizer, []
        for part in (batch.slice(start, 128) for batch in rows.batches() for start in range(0, len(batch), 128)):
            texts = predictor.vocabulary.encode(sources := part["source"].to_pylist())
            seeds = [np.random.default_rng([seed, key]) for key in part["key"].to_pylist()]
            blanks = [_choose(len(ids), SCORED_SHARE, random) for ids, random in zip(texts, seeds, strict=True)]
            for source, (loss, guessed, hidden) in zip(sources, filler.guess_blanks(texts, blanks), strict=True):
                text, reference = (" · ".join(tokenizer.convert_ids_to_tokens(ids)) for ids in (guessed, hidden))
                counts = {"loss": loss, "masks": len(hidden), "right": int(np.equal(guessed, hidden).sum())}
                predictions.append(Prediction(source=source, references=[reference], text=text, counts=counts))
            advance(len(part))
        masking = f"masked:{SCORED_SHARE}|vocabulary:{hash_values(tokenizer.get_vocab())[:8]}"
        return Predictions(rows=predictions, masking=masking)


def _choose(length: int, share: float, random: np.random.Generator) -> NDArray[np.bool_]:
    """At least one token: with none, the loss would be 0/0."""
    chosen = random.random(length) < share
    if length and not chosen.any():
        chosen[random.integers(length)] = True
    return chosen
