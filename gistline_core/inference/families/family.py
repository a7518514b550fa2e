from __future__ import annotations

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ..manifest import Manifest
from ..vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor

IGNORED = -100
"""A label that does not count in the loss."""

_SAVE_AGAIN = "Save the model's own tokenizer there with save_pretrained."
_DROPOUT_KEY = re.compile("(attention_|activation_)?dropout|dropout_rate|(hidden|attention_probs)_dropout_prob")


class Family:
    """A model folder, and how its architecture is loaded, limited, prompted, batched and run."""

    model_types: tuple[str, ...] = ()
    ability: str | None = None
    """What tasks ask for: `generate` or `fill-mask`."""
    auto_class: str
    takes_task_prefix = False
    needs_language_tokens = False
    converts = False
    """Whether CTranslate2's output is tested to equal that of transformers."""
    padding_free = False

    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self.folder, self.config, self.name = folder, config, config.get("model_type")

    @classmethod
    def claims(cls, config: dict[str, Any]) -> bool:
        return config.get("model_type") in cls.model_types

    def load(self, pretrained: bool = True, dropout: float | None = None) -> Any:
        """Weights are float32 whatever the checkpoint holds: small updates vanish in half precision."""
        import torch
        import transformers

        config = transformers.AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
        if dropout is not None:
            config.update({key: dropout for key in config.to_dict() if _DROPOUT_KEY.fullmatch(key)})
        auto, options = getattr(transformers, self.auto_class), {"dtype": torch.float32, "trust_remote_code": False}
        if not pretrained:
            return auto.from_config(config, **options)
        return auto.from_pretrained(self.folder, config=config, **options)

    @property
    def labels(self) -> dict[int, str]:
        """Those of its head, where it is a classifier."""
        classifies = any(name.endswith("ForSequenceClassification") for name in self.config.get("architectures") or [])
        return {int(at): str(label) for at, label in self.config.get("id2label", {0: ""}).items()} if classifies else {}

    def vocabulary(self) -> Vocabulary:
        """Refuses a tokenizer that does not belong to these weights."""
        try:
            vocabulary = Vocabulary.load(self.folder)
        except (OSError, ValueError, TypeError) as error:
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
        keys = (f"max_{side}_position_embeddings", "max_position_embeddings")
        return next(filter(None, map(self.config.get, keys)), math.inf)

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

    def check_trainable(self) -> None:
        """Refuses a checkpoint that can be run, but not trained."""

    def collate(self, inputs: list[list[int]], labels: list[list[int]]) -> dict[str, Tensor]:
        """The only place where training adds padding, so that it never counts in the loss."""
        return self.pad_inputs(inputs) | {"labels": padded(labels, IGNORED)}

    def pad_inputs(self, inputs: list[list[int]]) -> dict[str, Tensor]:
        mask = padded([[1] * len(ids) for ids in inputs], 0)
        return {"input_ids": padded(inputs, self.config.get("pad_token_id") or 0), "attention_mask": mask}

    def conversion_obstacle(self, model: Any) -> str | None:
        """Why CTranslate2 would misread these particular weights."""
        return None


def padded(rows: list[list[int]], value: int) -> Tensor:
    import torch

    return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)
