"""Builds the model to train, and saves it as an ordinary Hugging Face folder."""

import copy
from pathlib import Path
from typing import Any

import torch
import transformers

from gistline_core.errors import InputError, TrainingError
from gistline_core.tasks import TASKS
from gistline_core.training.job import Job

_DROPOUT_KEYS = (
    "dropout",
    "dropout_rate",
    "attention_dropout",
    "activation_dropout",
    "hidden_dropout_prob",
    "attention_probs_dropout_prob",
)


def build_model(job: Job) -> Any:
    """Weights are float32 whatever the checkpoint holds: small updates vanish in half precision."""
    model_class = getattr(transformers, TASKS[job.manifest.task].model_class)
    config = transformers.AutoConfig.from_pretrained(job.base_folder, trust_remote_code=False)
    if job.dropout is not None:
        config.update({key: job.dropout for key in _DROPOUT_KEYS if hasattr(config, key)})
    options = {"dtype": torch.float32, "trust_remote_code": False}
    if job.random_init:
        model = model_class.from_config(config, **options)
    else:
        model = model_class.from_pretrained(job.base_folder, config=config, **options)
    if job.random_init and not getattr(config, "scale_decoder_outputs", True):
        # T5 v1.1 has an output head of its own, but transformers ties a new one to the embeddings.
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) * config.d_model**-0.5)
    if config.model_type == "marian":
        # Marian starts decoding from a zero vector, stored as the padding's embedding. The tied head would move it.
        padding = torch.tensor([config.pad_token_id])
        model.lm_head.weight.register_hook(lambda gradient: gradient.index_fill(0, padding.to(gradient.device), 0))
    return model


def add_adapters(model: Any, job: Job) -> Any:
    """LoRA layers go into `model` itself. The wrapper that is returned can merge them."""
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
    if job.settings.lora.r:
        model = (copy.deepcopy(model) if keep_training else model).merge_and_unload()
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise TrainingError("Training left weights that are not finite. Lower train.learning_rate.")
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(job.base_folder, trust_remote_code=False).save_pretrained(folder)
    job.manifest.write(folder)
