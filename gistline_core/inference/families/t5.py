from typing import Any

from .encoder_decoder import EncoderDecoder


class T5(EncoderDecoder):
    """T5, T5 v1.1, flan-T5 and mT5."""

    model_types: tuple[str, ...] = ("t5", "mt5")
    prompting = "prefix"
    converts = padding_free = True

    def load(self, pretrained: bool = True, dropout: float | None = None) -> Any:
        import torch

        model = super().load(pretrained, dropout)
        if not pretrained and not getattr(model.config, "scale_decoder_outputs", True):
            # T5 v1.1 has an output head of its own, but transformers ties a new one to the embeddings.
            head = torch.randn_like(model.shared.weight) * model.config.d_model**-0.5
            model.lm_head.weight = torch.nn.Parameter(head)
        return model


class T5WithOtherAttention(T5):
    model_types = ("umt5", "longt5")
    converts = padding_free = False


FAMILIES = [T5, T5WithOtherAttention]
