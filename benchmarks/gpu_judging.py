"""The judges and the guard, as `gpu.py` times them. Like it, this needs only torch, transformers and pydantic."""

import random
import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer, T5Tokenizer

from gistline_core.inference.device import Device
from gistline_core.inference.engines.huggingface import TransformersEngine
from gistline_core.inference.faithfulness.guard import guarded
from gistline_core.inference.faithfulness.judges.entailment import EntailmentJudge
from gistline_core.inference.faithfulness.judges.yes_no import QUESTION, YesNoJudge
from gistline_core.inference.families import family_of
from gistline_core.inference.families.family import Family
from gistline_core.inference.generator import Generator
from gistline_core.inference.manifest import Guard, Manifest
from gistline_core.inference.outputs import Output

STOCK_BATCH = 16
WORDS = ["the", "customer", "shop", "wants", "sent", "a", "red", "blue", "lamp", "chair", "today", "again"]
_CHARACTERS = string.ascii_letters + string.digits + string.punctuation
Pairs = list[tuple[str, str]]


def save_t5_tokenizer(folder: Path) -> None:
    """Saves a tokenizer that has a token for each of `WORDS`, and spells out any other word."""
    pieces = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")] + [(f"▁{word}", -2.0) for word in WORDS]
    pieces += [(character, -8.0) for character in f"▁{_CHARACTERS}"]
    T5Tokenizer(vocab=pieces, extra_ids=0).save_pretrained(folder)


def random_classifier(width: int, layers: int, heads: int, folder: Path) -> Family:
    """The family of a BERT for entailment with random weights, which is saved in the folder."""
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *WORDS]
    BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    shape = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads}
    labels = {0: "contradiction", 1: "entailment"}
    config = BertConfig(**shape, intermediate_size=4 * width, vocab_size=len(pieces), id2label=labels)
    torch.manual_seed(0)
    BertForSequenceClassification(config).save_pretrained(folder)
    return family_of(folder)


def random_pairs(rows: int) -> Pairs:
    """Texts of 4 to 18 random sentences, each with a claim of one."""
    chance = random.Random(0)

    def sentence() -> str:
        return " ".join(chance.choices(WORDS, k=12)) + "."

    return [(" ".join(sentence() for _ in range(chance.randint(4, 18))), sentence()) for _ in range(rows)]


def yes_no_judge(family: Family, device: Device, pairs: Pairs, way: str) -> Callable[[], object]:
    """A function that asks a T5 about every pair in the given way."""
    if way != "stock":
        judge = YesNoJudge(family, device)
        return lambda: list(judge.implies(pairs))

    model, tokenizer = family.load().to(device.kind).eval(), family.tokenizer()

    def logits(batch: Pairs) -> Any:
        prompts = [text + QUESTION.format(claim=claim) for text, claim in batch]
        inputs = tokenizer(prompts, padding=True, return_tensors="pt").to(device.kind)
        return model(**inputs, decoder_input_ids=torch.zeros_like(inputs.input_ids[:, :1])).logits[:, 0, :2]

    return _in_sorted_batches(logits, pairs)


def entailment_judge(family: Family, device: Device, pairs: Pairs, way: str) -> Callable[[], object]:
    """A function that classifies every pair in the given way."""
    if way != "stock":
        judge = EntailmentJudge(family, device)
        return lambda: list(judge.implies(pairs))

    model = BertForSequenceClassification.from_pretrained(family.folder).to(device.kind).eval()
    tokenizer = family.tokenizer()

    def logits(batch: Pairs) -> Any:
        return model(**tokenizer(batch, padding=True, return_tensors="pt").to(device.kind)).logits

    return _in_sorted_batches(logits, pairs)


def guard(family: Family, device: Device, pairs: Pairs, way: str) -> Callable[[], object]:
    """A function that guards each claim as an answer for its text, with the rules and the T5 as the judge."""
    manifest = Manifest(
        task="summarize",
        prefix="",
        max_source_length=512,
        max_target_length=128,
        base_model="",
        base_revision="",
        guard=Guard(threshold=50, judge="random"),
    )
    predictor = Generator(
        family, manifest, lambda: TransformersEngine(family, device), lambda *_: YesNoJudge(family, device)
    )
    sources = [text for text, _ in pairs]
    outputs = [Output(text=claim, probability=0.9) for _, claim in pairs]
    size = 1 if way == "one answer at a time" else len(pairs)
    return lambda: [
        guarded(predictor, sources[start : start + size], outputs[start : start + size])
        for start in range(0, len(pairs), size)
    ]


def _in_sorted_batches(logits: Callable[[Pairs], Any], pairs: Pairs) -> Callable[[], object]:
    """A function that takes the logits of all the pairs, as a plain script would that sorts them by length."""
    rows = sorted(pairs, key=lambda pair: len(pair[0]))

    def judge() -> None:
        with torch.inference_mode():
            for start in range(0, len(rows), STOCK_BATCH):
                logits(rows[start : start + STOCK_BATCH]).tolist()

    return judge
