"""Any encoder-decoder that needs nothing of its own, such as BART."""

import json
from functools import cached_property
from typing import Any

from ..manifest import GENERATION_FILE, Manifest
from .family import Family, padded


class EncoderDecoder(Family):
    ability = "generate"
    auto_class = "AutoModelForSeq2SeqLM"

    @classmethod
    def claims(cls, config: dict[str, Any]) -> bool:
        return super().claims(config) if cls.model_types else bool(config.get("is_encoder_decoder"))

    @cached_property
    def generation_settings(self) -> dict[str, Any]:
        """The checkpoint's own. Older ones keep them in config.json."""
        file = self.folder / GENERATION_FILE
        return self.config | (json.loads(file.read_bytes()) if file.is_file() else {})

    def length_settings(self, manifest: Manifest) -> dict[str, int]:
        return super().length_settings(manifest) | {
            "model.max_target_length": manifest.max_target_length,
            "generate.max_new_tokens": manifest.decoding.max_new_tokens,
        }

    def collate(self, inputs: list[list[int]], labels: list[list[int]]) -> dict[str, Any]:
        shifted = [[self.generation_settings["decoder_start_token_id"], *ids[:-1]] for ids in labels]
        return super().collate(inputs, labels) | {"decoder_input_ids": padded(shifted, 0)}


FAMILIES = [EncoderDecoder]
