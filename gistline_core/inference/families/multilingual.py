from .encoder_decoder import EncoderDecoder


class Multilingual(EncoderDecoder):
    """mBART, M2M-100 and NLLB."""

    model_types = ("mbart", "m2m_100", "nllb-moe")
    needs_language_tokens = True


FAMILIES = [Multilingual]
