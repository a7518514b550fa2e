"""The general family of encoder-decoder models."""

from typing import Any

from ..manifest import Manifest
from .family import Family

_TRANSFORMERS_DEFAULT_MAX_LENGTH = 20
# The generation settings that have the same name and meaning in transformers and in `Decoding`.
_SHARED_SETTINGS = (
    "num_beams",
    "length_penalty",
    "no_repeat_ngram_size",
    "repetition_penalty",
    "min_new_tokens",
    "max_new_tokens",
)


class EncoderDecoder(Family):
    """Any encoder-decoder that needs no special handling, and the base of those that do."""

    ability = "generate"
    auto_class = "AutoModelForSeq2SeqLM"
    is_encoder_decoder = True

    @classmethod
    def claims(cls, config: dict[str, Any]) -> bool:
        return super().claims(config) if cls.model_types else bool(config.get("is_encoder_decoder"))

    def own_decoding(self) -> dict[str, Any]:
        stored = {key: value for key, value in self.generation_settings.items() if value is not None}
        own = {key: value for key, value in stored.items() if key in _SHARED_SETTINGS}

        # `max_length` and `min_length` count the start token. The default maximum is nobody's choice, so it is ignored.
        if stored.get("max_length", 0) > _TRANSFORMERS_DEFAULT_MAX_LENGTH:
            own.setdefault("max_new_tokens", min(stored["max_length"] - 1, self.positions("decoder")))
        if stored.get("min_length", 0) > 1:
            own.setdefault("min_new_tokens", stored["min_length"] - 1)
        return own

    def length_settings(self, manifest: Manifest) -> dict[str, dict[str, int]]:
        writing = {
            "model.max_target_length": manifest.max_target_length,
            "generate.max_new_tokens": manifest.decoding.max_new_tokens,
        }
        return super().length_settings(manifest) | {"decoder": writing}


FAMILIES = [EncoderDecoder]
