"""The base class of all model families."""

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
# Where the tokenizer's files are missing, transformers makes one with fewer ordinary tokens than this.
_MIN_ORDINARY_TOKENS = 10


class Family:
    """A model folder, and how its architecture is loaded, limited and prompted."""

    model_types: tuple[str, ...] = ()
    ability: str | None = None
    """What the model can do, which a task asks for: `generate` or `fill-mask`. None for an unknown architecture."""
    auto_class: str
    """The name of the transformers class that loads the model."""
    prompting: Literal["none", "prefix", "instruction"] = "none"
    """How the model is told its task."""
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
        self.folder = folder
        self.config = config
        self.name = config.get("model_type")
        self.prompt_template = prompt_template

    @classmethod
    def claims(cls, config: dict[str, Any]) -> bool:
        """Whether a model with this `config.json` belongs to the family."""
        return config.get("model_type") in cls.model_types

    def load(self, config: Any = None, pretrained: bool = True, dtype: str = "float32") -> Any:
        """The transformers model, with the folder's weights or else random ones. `config` replaces the stored one.

        The weights have `dtype` whatever the checkpoint holds, since small updates vanish in half precision. Casting
        the model afterwards would also round its rotary frequencies.
        """
        import transformers

        config = config or self.transformers_config()
        auto = getattr(transformers, self.auto_class)
        options = {"dtype": dtype, "trust_remote_code": False}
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
        """The folder's transformers tokenizer, loaded afresh."""
        import transformers

        return transformers.AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)

    def prompt_template_for(self, languages: Sequence[str]) -> PromptTemplate | None:
        """The prompt template that the model needs, or None if its tokenizer's own special tokens are enough.

        `languages` names a translation's source and target language.
        """
        return None

    def template_tokens(self) -> dict[str, Any]:
        """The token ids that the prompt template overrides in `generation_config.json`, by key. Empty if none."""
        return {}

    @cached_property
    def generation_settings(self) -> dict[str, Any]:
        """The checkpoint's generation settings, with the prompt template's token ids over them.

        All of `config.json` is included, because older checkpoints keep these settings there.
        """
        return self.config | self.generation_file() | self.template_tokens()

    def generation_file(self) -> dict[str, Any]:
        """The settings in the folder's `generation_config.json`. Empty if there is no such file."""
        file = self.folder / GENERATION_FILE
        return json.loads(file.read_bytes()) if file.is_file() else {}

    @property
    def labels(self) -> dict[int, str]:
        """The name of each class by its index, if the model is a classifier. Empty for any other model."""
        architectures = self.config.get("architectures") or []
        if not any(name.endswith("ForSequenceClassification") for name in architectures):
            return {}
        return {int(index): str(label) for index, label in self.config.get("id2label", {0: ""}).items()}

    def vocabulary(self) -> Vocabulary:
        """The model's vocabulary. A tokenizer that is missing, broken or too large for it raises an InputError."""
        saved_by_gistline = all((self.folder / name).is_file() for name in (MANIFEST_FILE, "tokenizer.json"))
        tokenizer: Any
        try:
            if saved_by_gistline and self.ability == "generate":
                tokenizer = SavedTokenizer(self.folder)
            else:
                tokenizer = self.tokenizer()
            vocabulary = Vocabulary(tokenizer, self.prompt_template)
        except Exception as error:  # the tokenizers library raises nothing narrower
            raise InputError(f"The tokenizer in {self.folder} cannot be read: {error}\n{_SAVE_AGAIN}") from error

        size = self.config.get("vocab_size") or math.inf
        special = set(tokenizer.all_special_ids)
        if len(tokenizer) - len(special) < _MIN_ORDINARY_TOKENS:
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
        """The most tokens that the `encoder` or the `decoder` can take, or infinity if it has no limit.

        Models with learned positions crash beyond their last one. T5's positions are relative, and have no end.
        """
        for key in (f"max_{side}_position_embeddings", "max_position_embeddings", "n_positions"):
            limit: int | None = self.config.get(key)
            if limit:
                return limit
        return math.inf

    def source_positions(self, written: int) -> float:
        """The most tokens that a source can have, if `written` tokens are to be generated. It may be infinity."""
        return self.positions("encoder")

    def length_settings(self, manifest: Manifest) -> dict[str, dict[str, int]]:
        """The length settings that each side (`encoder`, `decoder`) must have positions for, by side and key."""
        reading = manifest.decoding.max_source_length or 0
        return {
            "encoder": {"model.max_source_length": manifest.max_source_length, "generate.max_source_length": reading}
        }

    def check_lengths(self, manifest: Manifest) -> None:
        """Raises an InputError if the manifest's lengths do not fit the model's positions."""
        for side, lengths in self.length_settings(manifest).items():
            if too_long := [key for key, length in lengths.items() if length > self.positions(side)]:
                raise InputError(
                    f"The {side} of {manifest.base_model} takes at most {self.positions(side)} tokens. "
                    f"Lower {' and '.join(too_long)} to that."
                )

    def pad_inputs(self, inputs: list[list[int]]) -> dict[str, Tensor]:
        """The sequences as one padded batch: `input_ids` and `attention_mask`."""
        mask = padded([[1] * len(ids) for ids in inputs], 0)
        return {"input_ids": padded(inputs, self.config.get("pad_token_id") or 0), "attention_mask": mask}

    def prepare_conversion(self, model: Any) -> str | None:
        """Readies the model for CTranslate2. Returns why these weights cannot be converted, or None if they can."""
        return None


def padded(rows: list[list[int]], value: int, side: str = "right") -> Tensor:
    """The rows as one tensor, each padded to the longest with `value` on that side."""
    import torch

    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value, padding_side=side)
