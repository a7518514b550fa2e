"""Which settings enter the hashes that find a checkpoint, name a model and ban one that was rolled back.

A setting that format 1 lacks counts only where it differs from its default. That default must therefore
behave as format 1 did, and never change; a better one for new runs goes into `configs/`.
"""

from typing import Any

from pydantic import BaseModel

_FORMAT_1 = {
    "Manifest": """format_version task prefix max_source_length max_target_length decoding base_model base_revision
        data_fingerprint""",
    "Decoding": """num_beams max_new_tokens no_repeat_ngram_size length_penalty quantization long_inputs
        max_source_length""",
    "TrainSettings": """num_train_epochs max_steps seed optim learning_rate lr_scheduler_type warmup_steps
        adafactor_warmup_init weight_decay max_grad_norm label_smoothing_factor mlm_probability lora eval_strategy
        eval_steps load_best_model_at_end metric_for_best_model early_stopping_patience precision processes
        fast_path extra""",
    "LoraSettings": "r alpha dropout target_modules",
}


def identifying_fields(settings: BaseModel) -> dict[str, Any]:
    """In the form of pydantic's `include`."""
    original = [name for kind in type(settings).__mro__ for name in _FORMAT_1.get(kind.__name__, "").split()]
    return {
        name: identifying_fields(value) if isinstance(value, BaseModel) and name in original else True
        for name, value in settings
        if name in original or value != type(settings).model_fields[name].get_default(call_default_factory=True)
    }


def identity(settings: BaseModel, exclude: set[str] | None = None) -> dict[str, Any]:
    return settings.model_dump(include=identifying_fields(settings), exclude=exclude)
