"""The baselines: plain transformers code, as its documentation would have it."""

import time
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    PrinterCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
)

from gistline_core.config.settings import LoraSettings

EPOCHS = 2


class Stopwatch(TrainerCallback):
    """Times the last epoch. In the first, the process is still growing, which a real training soon leaves behind."""

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self.start = time.perf_counter()

    def on_epoch_end(self, *_: Any, **__: Any) -> None:
        self.seconds = time.perf_counter() - self.start


def train(
    base: Path,
    examples: list[dict[str, list[int]]],
    lora: LoraSettings,
    folder: Path,
    batch: int,
    by_length: bool,
    precision: str,
) -> float:
    """The examples a second that `Seq2SeqTrainer` reaches in its last epoch, at an effective batch of 8."""
    if by_length:  # `group_by_length` comes near this on a whole data set, but not on a benchmark's few rows
        examples = sorted(examples, key=lambda example: -len(example["input_ids"]))
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(base), AutoTokenizer.from_pretrained(base)
    if lora.r:
        adapters = LoraConfig(r=lora.r, lora_alpha=lora.alpha, lora_dropout=lora.dropout, target_modules="all-linear")
        get_peft_model(model, adapters)
    settings = Seq2SeqTrainingArguments(
        str(folder),
        num_train_epochs=EPOCHS,
        learning_rate=5e-4,
        per_device_train_batch_size=batch,
        gradient_accumulation_steps=8 // batch,
        train_sampling_strategy="sequential" if by_length else "random",
        optim="adamw_torch_fused",
        save_strategy="no",
        use_cpu=True,
        bf16=precision == "bf16",
        disable_tqdm=True,
    )
    collator = DataCollatorForSeq2Seq(tokenizer, model)
    watch = Stopwatch()
    trainer = Seq2SeqTrainer(model, settings, collator, Dataset.from_list(examples), callbacks=[watch])
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return len(examples) / watch.seconds


class Generator:
    """A summarizer that calls transformers' `generate` on batches sorted by length."""

    def __init__(self, folder: Path, **decoding: Any) -> None:
        self.model = AutoModelForSeq2SeqLM.from_pretrained(folder)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.decoding = decoding

    def predict(self, texts: list[str], batch: int) -> list[str]:
        """A summary for each text, in the order of the texts."""
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        outputs: dict[int, str] = {}
        for start in range(0, len(order), batch):
            rows = order[start : start + batch]
            prompts = ["summarize: " + texts[row] for row in rows]
            inputs = self.tokenizer(prompts, truncation=True, max_length=512, padding=True, return_tensors="pt")
            with torch.inference_mode():
                ids = self.model.generate(**inputs, **self.decoding)
            decoded = self.tokenizer.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
            outputs |= dict(zip(rows, decoded, strict=True))
        return [outputs[row].strip() for row in range(len(texts))]


class Judge:
    """A judge that gives flan-T5 its prompts as one batch, and reads the probability of "Yes" among the options."""

    def __init__(self, folder: Path) -> None:
        self.model = AutoModelForSeq2SeqLM.from_pretrained(folder)
        self.tokenizer = AutoTokenizer.from_pretrained(folder, truncation_side="left")
        self.options = [self.tokenizer(word).input_ids[0] for word in ("Yes", "It", "No")]

    def yes(self, prompts: list[str]) -> list[float]:
        """The probability of "Yes" for each prompt."""
        inputs = self.tokenizer(prompts, truncation=True, max_length=1024, padding=True, return_tensors="pt")
        with torch.inference_mode():
            logits = self.model(**inputs, decoder_input_ids=torch.zeros(len(prompts), 1, dtype=torch.long)).logits
        return logits[:, 0, self.options].softmax(-1)[:, 0].tolist()
