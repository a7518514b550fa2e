from __future__ import annotations

import json
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..errors import InputError
from ..manifest import GENERATION_FILE, MANIFEST_FILE, Manifest, PromptTemplate
from ..vocabulary import SavedTokenizer, Vocabulary

if TYPE_CHECKING:
    from torch import Tensor


_SAVE_AGAIN = "Save the model's own tokenizer there with save_pretrained."


class Family:
    """A model folder, and how its architecture is loaded, limited and prompted."""

    model_types: tuple[str, ...] = ()
    ability: str | None = None
    """What tasks ask for: `generate` or `fill-mask`."""
    auto_class: str
    prompting: Literal["none", "prefix", "instruction"] = "none"
    """How it is told its task."""
    is_decoder_only = False
    is_encoder_decoder = False
    converts = False
    """Whether CTranslate2's output is tested to equal that of transformers."""
    has_t5_layers = False
    """Whether its layers are exactly those of T5, so that code may call them by name."""
    forces_a_meaningless_token = False
    """Whether its forced first token says nothing, unlike one that names a language."""
    starts_from_zero_vector = False
    """Whether decoding starts from the padding token's embedding, which must then be zero."""

    def __init__(self, folder: Path, config: dict[str, Any], prompt_template: PromptTemplate | None = None) -> None:
        self.folder, self.config, self.name, self.prompt_template = (
            folder,
            config,
            config.get("model_type"),
            prompt_template,
        )

    @classmethod
    def claims(cls, config: dict[str, Any]) -> bool:
        return config.get("model_type") in cls.model_types

    def load(self, config: Any = None, pretrained: bool = True) -> Any:
        """The transformers model, with the folder's weights or else random ones. `config` replaces the stored one.

        The weights are float32 whatever the checkpoint holds, since small updates vanish in half precision.
        """
        import torch
        import transformers

        config = config or self.transformers_config()
        auto, options = getattr(transformers, self.auto_class), {"dtype": torch.float32, "trust_remote_code": False}
        if pretrained:
            model = auto.from_pretrained(self.folder, config=config, **options)
        else:
            model = auto.from_config(config, **options)
        for key, token in self.template_tokens().items():
            setattr(model.generation_config, key, token)
        return model

    def transformers_config(self) -> Any:
        """The folder's `config.json` as a transformers config object."""
        import transformers

        return transformers.AutoConfig.from_pretrained(self.folder, trust_remote_code=False)

    def tokenizer(self) -> Any:
        import transformers

        return transformers.AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)

    def prompt_template_for(self, languages: Sequence[str]) -> PromptTemplate | None:
        """Where the tokenizer's own special tokens are not enough. `languages` name a translation's two sides."""
        return None

    def template_tokens(self) -> dict[str, Any]:
        """What the prompt_template change in `generation_config.json`."""
        return {}

    @cached_property
    def generation_settings(self) -> dict[str, Any]:
        """The checkpoint's own, which older ones keep in config.json."""
        file = self.folder / GENERATION_FILE
        return self.config | (json.loads(file.read_bytes()) if file.is_file() else {}) | self.template_tokens()

    @property
    def labels(self) -> dict[int, str]:
        """Those of its head, where it is a classifier."""
        classifies = any(name.endswith("ForSequenceClassification") for name in self.config.get("architectures") or [])
        return {int(at): str(label) for at, label in self.config.get("id2label", {0: ""}).items()} if classifies else {}

    def vocabulary(self) -> Vocabulary:
        """Refuses a tokenizer that does not belong to these weights."""
        is_ours = all((self.folder / name).is_file() for name in (MANIFEST_FILE, "tokenizer.json"))
        try:
            quick = is_ours and self.ability == "generate"
            vocabulary = Vocabulary(SavedTokenizer(self.folder) if quick else self.tokenizer(), self.prompt_template)
        except Exception as error:  # the tokenizers library raises nothing narrower
            raise InputError(f"The tokenizer in {self.folder} cannot be read: {error}\n{_SAVE_AGAIN}") from error
        tokenizer, size = vocabulary.tokenizer, self.config.get("vocab_size") or math.inf
        special = set(tokenizer.all_special_ids)
        if len(tokenizer) - len(special) < 10:  # what transformers makes of a missing file
            raise InputError(f"{self.folder} has no vocabulary, such as a tokenizer.json.\n{_SAVE_AGAIN}")
        if len(tokenizer) > size and max(set(tokenizer.get_vocab().values()) - special) >= size:
            raise InputError(
                f"The tokenizer in {self.folder} has {len(tokenizer):,} tokens, and the model only {size:,} embeddings."
                "\nCall model.resize_token_embeddings(len(tokenizer)), and save the model again."
            )
        return vocabulary

    def own_decoding(self) -> dict[str, Any]:
        """The `generate` settings that the checkpoint's authors chose."""
        return {}

    def positions(self, side: str) -> float:
        """Models with learned positions crash beyond their last one. T5's are relative, and have no end."""
        keys = (f"max_{side}_position_embeddings", "max_position_embeddings", "n_positions")
        return next(filter(None, map(self.config.get, keys)), math.inf)

    def source_positions(self, written: int) -> float:
        """How many are left for a source, where that many tokens are to be written."""
        return self.positions("encoder")

    def length_settings(self, manifest: Manifest) -> dict[str, dict[str, int]]:
        reading = manifest.decoding.max_source_length or 0
        return {
            "encoder": {"model.max_source_length": manifest.max_source_length, "generate.max_source_length": reading}
        }

    def check_lengths(self, manifest: Manifest) -> None:
        for side, lengths in self.length_settings(manifest).items():
            if too_long := [key for key, length in lengths.items() if length > self.positions(side)]:
                raise InputError(
                    f"The {side} of {manifest.base_model} takes at most {self.positions(side)} tokens. "
                    f"Lower {' and '.join(too_long)} to that."
                )

    def pad_inputs(self, inputs: list[list[int]]) -> dict[str, Tensor]:
        mask = padded([[1] * len(ids) for ids in inputs], 0)
        return {"input_ids": padded(inputs, self.config.get("pad_token_id") or 0), "attention_mask": mask}

    def prepare_conversion(self, model: Any) -> str | None:
        """Readies it for CTranslate2, or says why that would misread these particular weights."""
        return None


def padded(rows: list[list[int]], value: int, side: str = "right") -> Tensor:
    import torch

    return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, value, side)
