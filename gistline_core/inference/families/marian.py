"""The Marian family of translation models."""

from typing import Any

from .encoder_decoder import EncoderDecoder


class Marian(EncoderDecoder):
    """Marian models, which start decoding from a zero vector that is stored as the padding token's embedding."""

    model_types = ("marian",)
    converts = True
    starts_from_zero_vector = True

    def prepare_conversion(self, model: Any) -> str | None:
        start_embedding = model.get_input_embeddings().weight[self.config["pad_token_id"]]
        if start_embedding.any():
            return "this Marian model's start embedding is not zero, as CTranslate2 assumes"
        return None


FAMILIES = [Marian]
