"""Any encoder-decoder that needs nothing of its own."""

from typing import Any

from ...errors import InputError
from ..manifest import GENERATION_FILE, Manifest
from .family import Family, padded

_SAME_AS_OURS = (
    "num_beams",
    "length_penalty",
    "no_repeat_ngram_size",
    "repetition_penalty",
    "min_new_tokens",
    "max_new_tokens",
)


class EncoderDecoder(Family):
    ability = "generate"
    auto_class = "AutoModelForSeq2SeqLM"

    @classmethod
    def claims(cls, config: dict[str, Any]) -> bool:
        return super().claims(config) if cls.model_types else bool(config.get("is_encoder_decoder"))

    def own_decoding(self) -> dict[str, Any]:
        stored = {key: value for key, value in self.generation_settings.items() if value is not None}
        own = {key: value for key, value in stored.items() if key in _SAME_AS_OURS}
        # These two count the start token. A maximum of 20 is transformers' default, which nobody chose.
        if stored.get("max_length", 0) > 20:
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

    def check_trainable(self) -> None:
        if self.generation_settings.get("decoder_start_token_id") is None:
            raise InputError(
                f"{self.folder} does not say which token starts an output, so it cannot be trained.\n"
                f"Set decoder_start_token_id in its {GENERATION_FILE}."
            )

    def collate(self, inputs: list[list[int]], labels: list[list[int]]) -> dict[str, Any]:
        shifted = [[self.generation_settings["decoder_start_token_id"], *ids[:-1]] for ids in labels]
        return super().collate(inputs, labels) | {"decoder_input_ids": padded(shifted, 0)}

    def logits(self, model: Any, batch: dict[str, Any]) -> Any:
        return super().logits(model, batch | {"use_cache": False})


FAMILIES = [EncoderDecoder]
