"""The T5 family."""

from .encoder_decoder import EncoderDecoder


class T5(EncoderDecoder):
    """T5, T5 v1.1, flan-T5 and mT5."""

    model_types: tuple[str, ...] = ("t5", "mt5")
    prompting = "prefix"
    converts = True
    has_t5_layers = True


class T5WithOtherAttention(T5):
    """UMT5 and LongT5, which are prompted like T5 but have other attention layers."""

    model_types = ("umt5", "longt5")
    converts = False
    has_t5_layers = False


FAMILIES = [T5, T5WithOtherAttention]
