from typing import Any

from .encoder_decoder import EncoderDecoder


class Marian(EncoderDecoder):
    """It starts decoding from a zero vector, stored as the padding's embedding."""

    model_types = ("marian",)
    converts = True

    def load(self, pretrained: bool = True, dropout: float | None = None) -> Any:
        import torch

        model, padding = super().load(pretrained, dropout), torch.tensor([self.config["pad_token_id"]])
        # The tied head would move that vector in training.
        model.lm_head.weight.register_hook(lambda gradient: gradient.index_fill(0, padding.to(gradient.device), 0))
        return model

    def prepare_conversion(self, model: Any) -> str | None:
        moved = model.get_input_embeddings().weight[self.config["pad_token_id"]].any()
        return "this Marian model's start embedding is not zero, as CTranslate2 assumes" if moved else None


FAMILIES = [Marian]
