from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from gistline_core.data.shape import Shape
from gistline_core.errors import InputError
from gistline_core.files import hash_values
from gistline_core.scoring.statistics import ratio
from gistline_core.tasks.task import IGNORED, Example, Task

if TYPE_CHECKING:
    from numpy.random import Generator
    from numpy.typing import NDArray

    from gistline_core.config.scores import ScoreSettings
    from gistline_core.config.train import TrainSettings
    from gistline_core.data.rows import Rows
    from gistline_core.inference.manifest import Manifest
    from gistline_core.inference.mask_filler import MaskFiller
    from gistline_core.inference.predictor import Advance, Predictor
    from gistline_core.inference.vocabulary import Vocabulary
    from gistline_core.scoring.evaluation import Results

# Fixed, so that models trained with different masking are still scored on the same blanks.
SCORED_SHARE = 0.15


class MaskedLM(Task):
    name = "mlm"
    shape = Shape(sample="mlm", usual_columns=(("text",), ("sentence",), ("document",), ("source",)), has_targets=False)
    metrics = validation_metrics = ("perplexity", "accuracy")
    model_class = "AutoModelForMaskedLM"
    multilingual_model = "google-bert/bert-base-multilingual-cased"
    cuts_long_texts = False

    def check_model(self, name: str, config: dict[str, Any]) -> None:
        if any(architecture.endswith("ForMaskedLM") for architecture in config.get("architectures") or []):
            return
        from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

        if config.get("is_encoder_decoder") or config.get("model_type") not in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
            raise InputError(
                f"{name} is a {config.get('model_type')} model, which does not fill masks.\n"
                "Use a BERT-like model, such as distilbert/distilbert-base-uncased."
            )

    def examples(
        self, source: list[int], target: list[int], vocabulary: Vocabulary, manifest: Manifest
    ) -> list[Example]:
        return [Example(block, []) for block in vocabulary.blocks(source, manifest.max_source_length)]

    def present(self, stored: Example, vocabulary: Vocabulary, train: TrainSettings, random: Generator) -> Example:
        """BERT's recipe: of the chosen tokens, 80% are masked, 10% replaced at random and 10% left."""
        ids = np.array(stored.input_ids)
        chosen = np.zeros(len(ids), bool)
        chosen[vocabulary.text_span] = _choose(len(ids[vocabulary.text_span]), train.mlm_probability, random)
        fate = random.random(len(ids))
        shown = np.where(chosen & (fate < 0.9), random.integers(vocabulary.tokenizer.vocab_size, size=len(ids)), ids)
        shown[chosen & (fate < 0.8)] = vocabulary.tokenizer.mask_token_id
        return Example(shown.tolist(), np.where(chosen, ids, IGNORED).tolist())

    def evaluate(self, predictor: Predictor, rows: Rows, settings: ScoreSettings, advance: Advance) -> Results:
        """A row's prediction is the model's guesses for its blanks; its reference is what stood there."""
        from gistline_core.scoring.evaluation import Results

        filler, vocabulary = cast("MaskFiller", predictor), predictor.vocabulary
        losses, guesses, answers = [], [], []
        for batch in rows.batches():
            for start in range(0, len(batch), 128):
                part = batch.slice(start, 128)
                texts = vocabulary.encode(part["source"].to_pylist())
                seeds = [np.random.default_rng([settings.seed, key]) for key in part["key"].to_pylist()]
                blanks = [_choose(len(ids), SCORED_SHARE, random) for ids, random in zip(texts, seeds, strict=True)]
                for loss, guessed, hidden in filler.guess_blanks(texts, blanks):
                    losses.append(loss)
                    guesses.append(guessed)
                    answers.append(hidden)
                advance(len(part))

        def spell(ids: list[int]) -> str:
            return " · ".join(vocabulary.tokenizer.convert_ids_to_tokens(ids))

        counts = [len(hidden) for hidden in answers]
        right = [100 * np.equal(*pair).sum() for pair in zip(guesses, answers, strict=True)]
        signature = f"masked:{SCORED_SHARE}|vocabulary:{hash_values(vocabulary.tokenizer.get_vocab())[:8]}"
        measured = {
            "perplexity": ratio(losses, signature, counts),
            "accuracy": ratio(right, signature, counts),
        }
        return Results([spell(ids) for ids in guesses], [[spell(ids)] for ids in answers], measured)


def _choose(length: int, share: float, random: Generator) -> NDArray[np.bool_]:
    """At least one token: with none, the loss would be 0/0."""
    chosen = random.random(length) < share
    if length and not chosen.any():
        chosen[random.integers(length)] = True
    return chosen
