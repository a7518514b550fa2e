"""The family of masked language models, such as BERT."""

from typing import Any

from .decoder_only import DecoderOnly
from .family import Family


class Bert(Family):
    """Any encoder that fills masks."""

    ability = "fill-mask"
    auto_class = "AutoModelForMaskedLM"

    @classmethod
    def claims(cls, config: dict[str, Any]) -> bool:
        if config.get("is_encoder_decoder"):
            return False
        if any(architecture.endswith("ForMaskedLM") for architecture in config.get("architectures") or []):
            return True
        if DecoderOnly.claims(config):
            return False
        from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

        return config.get("model_type") in MODEL_FOR_MASKED_LM_MAPPING_NAMES


FAMILIES = [Bert]
