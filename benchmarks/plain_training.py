"""The baseline for a whole run: a `Seq2SeqTrainer` script with the default recipe, on the built-in sample.

`python benchmarks/plain_training.py MODEL DATA_FILE EPOCHS FOLDER`
"""

import sys

from datasets import load_dataset
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

name, data_file, epochs, folder = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(name)
adapters = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
model = get_peft_model(AutoModelForSeq2SeqLM.from_pretrained(name), adapters)

rows = load_dataset("json", data_files=data_file, split="train")
examples = rows.map(
    lambda row: tokenizer("summarize: " + row["dialogue"], text_target=row["summary"], truncation=True),
    remove_columns=rows.column_names,
)
settings = Seq2SeqTrainingArguments(
    folder,
    num_train_epochs=float(epochs),
    learning_rate=1e-3,
    per_device_train_batch_size=4,
    train_sampling_strategy="group_by_length",
    optim="adamw_torch_fused",
    save_strategy="no",
    use_cpu=True,
)
Seq2SeqTrainer(model, settings, DataCollatorForSeq2Seq(tokenizer, model), examples).train()
model.merge_and_unload().save_pretrained(folder)
tokenizer.save_pretrained(folder)
