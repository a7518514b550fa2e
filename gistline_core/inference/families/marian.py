from typing import Any

from .encoder_decoder import EncoderDecoder


class Marian(EncoderDecoder):
    """It starts decoding from a zero vector, stored as the padding's embedding."""

    model_types = ("marian",)
    converts = True
    starts_from_zero_vector = True

    def prepare_conversion(self, model: Any) -> str | None:
        moved = model.get_input_embeddings().weight[self.config["pad_token_id"]].any()
        return "this Marian model's start embedding is not zero, as CTranslate2 assumes" if moved else None


FAMILIES = [Marian]
