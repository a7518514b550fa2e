"""The `mlm` task: masked language modelling, as BERT was trained."""

from typing import TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa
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
_ROWS_AT_ONCE = 128


class MaskedLM(Task):
    """The task of guessing masked tokens in a text. Its rows have no targets."""

    name = "mlm"
    columns = ColumnSpec(
        ("source",), (("text",), ("sentence",), ("document",), ("source",)), sample="mlm", sources_are_long=True
    )
    ability = "fill-mask"
    needs_model = "one that fills masks.\nUse a BERT-like model, such as distilbert/distilbert-base-uncased."
    validation_metrics = ("perplexity", "accuracy")
    multilingual_model = "google-bert/bert-base-multilingual-cased"
    writes_text = False

    def examples(
        self, source: list[int], target: list[int], vocabulary: Vocabulary, manifest: Manifest
    ) -> list[Example]:
        """Unmasked blocks that together hold the whole source. They have no labels until `present` masks them."""
        return [Example(block, []) for block in vocabulary.blocks(source, manifest.max_source_length)]

    def present(
        self, stored: Example, vocabulary: Vocabulary, train: TrainSettings, random: np.random.Generator
    ) -> Example:
        """The example with freshly chosen tokens to guess, which alone have labels.

        As in BERT, 80% of the chosen tokens are masked, 10% are replaced at random and 10% are left as they are.
        """
        ids = np.array(stored.input_ids)
        span = vocabulary.text_span
        chosen = np.zeros(len(ids), bool)
        chosen[span] = _choose_tokens(len(ids[span]), train.mlm_probability, random)

        draws = random.random(len(ids))
        random_ids = random.integers(vocabulary.tokenizer.vocab_size, size=len(ids))
        shown = np.where(chosen & (draws < 0.9), random_ids, ids)
        shown[chosen & (draws < 0.8)] = vocabulary.tokenizer.mask_token_id
        return Example(shown.tolist(), np.where(chosen, ids, IGNORED).tolist())

    def prediction_seed(self, parameters: Parameters) -> int:
        return parameters.score.seed

    def _predict(self, predictor: Predictor, rows: Rows, seed: int, advance: ProgressCallback) -> Predictions:
        """For each row, the model's guesses for its blanks. The reference is the tokens that the blanks hid."""
        predictions = []
        for batch in rows.batches():
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                part = batch.slice(start, _ROWS_AT_ONCE)
                predictions += _fill_blanks(cast("MaskFiller", predictor), part, seed)
                advance(len(part))

        vocabulary_hash = hash_values(predictor.vocabulary.tokenizer.get_vocab())[:8]
        return Predictions(rows=predictions, masking=f"masked:{SCORED_SHARE}|vocabulary:{vocabulary_hash}")


def _fill_blanks(filler: "MaskFiller", rows: pa.RecordBatch, seed: int) -> list[Prediction]:
    """A prediction for each row, with some of its tokens masked. The seed and the row's key decide which."""
    sources = rows["source"].to_pylist()
    encoded = filler.vocabulary.encode(sources)
    blanks = [
        _choose_tokens(len(ids), SCORED_SHARE, np.random.default_rng([seed, key]))
        for ids, key in zip(encoded, rows["key"].to_pylist(), strict=True)
    ]

    tokens_of = filler.vocabulary.tokenizer.convert_ids_to_tokens
    predictions = []
    for source, guesses in zip(sources, filler.guess_blanks(encoded, blanks), strict=True):
        loss, guessed, hidden, confidence = guesses
        text = " · ".join(tokens_of(guessed))
        reference = " · ".join(tokens_of(hidden))
        counts = {"loss": loss, "masks": len(hidden), "right": int(np.equal(guessed, hidden).sum())}
        predictions.append(
            Prediction(source=source, references=[reference], text=text, confidence=confidence, counts=counts)
        )
    return predictions


def _choose_tokens(length: int, share: float, random: np.random.Generator) -> NDArray[np.bool_]:
    """A random boolean mask over `length` tokens, true for about `share` of them.

    At least one token is chosen, because with none the loss would be 0/0.
    """
    chosen = random.random(length) < share
    if length and not chosen.any():
        chosen[random.integers(length)] = True
    return chosen
