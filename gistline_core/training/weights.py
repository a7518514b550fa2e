"""The model in training: loading it, adding LoRA, and saving it as an ordinary Hugging Face folder."""

import copy
import re
from pathlib import Path
from typing import Any

import torch

from gistline_core.errors import InputError, TrainingError
from gistline_core.inference.families import family_of
from gistline_core.inference.families.family import Family
from gistline_core.training.job import Job

_DROPOUT_KEY = re.compile(
    r"(attention_|activation_)?dropout|dropout_rate|(hidden|attention_probs)_dropout_prob|\w+_pdrop"
)


def load_for_training(family: Family, pretrained: bool = True, dropout: float | None = None) -> Any:
    """The transformers model to train. `dropout` replaces every dropout rate of its config."""
    config = family.transformers_config()
    if dropout is not None:
        config.update({key: dropout for key in config.to_dict() if _DROPOUT_KEY.fullmatch(key)})
    model = family.load(config, pretrained)

    if not pretrained and not getattr(config, "scale_decoder_outputs", True):
        # T5 v1.1 has an output head of its own, but transformers ties a new one to the embeddings.
        head = torch.randn_like(model.shared.weight) * config.d_model**-0.5
        model.lm_head.weight = torch.nn.Parameter(head)
    if family.starts_from_zero_vector:
        # The decoder starts from the padding token's zero embedding, which the tied head's gradient would move.
        padding = torch.tensor([config.pad_token_id], device="cpu")
        model.lm_head.weight.register_hook(lambda gradient: gradient.index_fill(0, padding.to(gradient.device), 0))
    return model


def add_adapters(model: Any, job: Job) -> Any:
    """Adds LoRA layers to `model` in place, and returns peft's wrapper, which can merge them."""
    from peft import LoraConfig, get_peft_model

    lora = job.settings.lora
    targets = lora.target_modules or "all-linear"
    try:
        return get_peft_model(
            model,
            LoraConfig(r=lora.r, lora_alpha=lora.alpha, lora_dropout=lora.dropout, target_modules=targets),
        )
    except ValueError as error:
        raise InputError(f"train.lora.target_modules: {error}") from error


def save_model(model: Any, job: Job, folder: Path, keep_training: bool = False) -> None:
    """Writes the model, with any LoRA layers merged in, its tokenizer and the job's manifest to `folder`.

    Merging changes the model, so with `keep_training` a copy is merged. Raises `TrainingError` for non-finite weights.
    """
    if job.settings.lora.r:
        if keep_training:
            model = copy.deepcopy(model)
        model = model.merge_and_unload()
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise TrainingError("Training left weights that are not finite. Lower train.learning_rate.")

    model.save_pretrained(folder)
    family_of(job.base_folder).tokenizer().save_pretrained(folder)
    job.manifest.write(folder)
