"""Training, generation, the judges and the guard against stock transformers, on random weights and tokens.

It needs only torch, transformers and pydantic, and downloads nothing.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import T5Config, T5ForConditionalGeneration

from benchmarks import gpu_judging
from gistline_core.inference.device import Device, resolve_device
from gistline_core.inference.engines.huggingface import TransformersEngine
from gistline_core.inference.families import family_of
from gistline_core.inference.families.family import Family
from gistline_core.inference.manifest import Decoding
from gistline_core.training.objective import Objective, collate

# The width, the number of layers and the number of heads.
SIZES = {"tiny": (32, 2, 2), "small": (512, 6, 8), "base": (768, 12, 12), "large": (1024, 24, 16)}
TRAINING_BATCH = 16
STOCK_GENERATION_BATCH = 64
OUTPUT_TOKENS = 48
Tokens = list[list[int]]


def random_model(size: str, folder: Path) -> Family:
    """The family of a T5 with random weights, which is saved in the folder."""
    width, layers, heads = SIZES[size]
    shape = {"d_model": width, "d_ff": 4 * width, "num_layers": layers, "num_heads": heads}
    config = T5Config(**shape, vocab_size=128 if size == "tiny" else 32128, decoder_start_token_id=0)
    torch.manual_seed(0)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    gpu_judging.save_t5_tokenizer(folder)
    family = family_of(folder)
    family.converts = False  # so that a CPU runs the code that a GPU would, and needs no CTranslate2
    return family


def random_tokens(rows: int, shortest: int, longest: int) -> Tokens:
    """Rows of random token ids, with lengths from `shortest` to just under `longest`."""
    lengths = torch.randint(shortest, longest, (rows,)).tolist()
    return [torch.randint(3, 128, (length,)).tolist() for length in lengths]


def seconds_of(work: Callable[[], object], device: Device, rounds: int) -> float:
    """The median seconds that the work takes. An extra first round is not counted, because it compiles."""
    seconds = []
    for _ in range(1 + rounds):
        start = time.perf_counter()
        work()
        torch.get_device_module(device.kind).synchronize()
        seconds.append(time.perf_counter() - start)
    return median(seconds[1:])


def training(family: Family, device: Device, sources: Tokens, way: str) -> Callable[[], object]:
    """A function that trains for one epoch in the given way.

    Every way sorts its rows by length, and uses fused AdamW and the device's precision.
    """
    model = family.load().to(device.kind).train()
    precision = device.precision("auto")
    objective = Objective(model, family, packed=way != "stock" and device.kind == "cpu", precision=precision)
    if way.endswith("compile"):
        objective.compile_layers()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)

    rows = sorted(sources, key=len)
    parts = (rows[start : start + TRAINING_BATCH] for start in range(0, len(rows), TRAINING_BATCH))
    batches = [collate(family, part, [row[:OUTPUT_TOKENS] for row in part]) for part in parts]

    def epoch() -> None:
        for cpu_batch in batches:
            batch = {name: tensor.to(device.kind) for name, tensor in cpu_batch.items()}
            with torch.autocast(device.kind, torch.bfloat16, enabled=precision == "bf16"):
                loss = model(**batch).loss if way == "stock" else objective(**batch) / batch["labels"].numel()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return epoch


def generation(family: Family, device: Device, sources: Tokens, way: str) -> Callable[[], object]:
    """A function that generates an output for every source in the given way.

    Every output has the same length, since random weights would not know where to end.
    """
    if way != "stock":
        engine = TransformersEngine(family, device, bf16=way.endswith("bf16"))
        decoding = Decoding(max_new_tokens=OUTPUT_TOKENS, min_new_tokens=OUTPUT_TOKENS)
        return lambda: list(engine.generate(sources, decoding))

    model = family.load(dtype="bfloat16" if device.has_bf16 else "float32").to(device.kind)
    rows = sorted(sources, key=len)

    def generate() -> None:
        for start in range(0, len(rows), STOCK_GENERATION_BATCH):
            batch = family.pad_inputs(rows[start : start + STOCK_GENERATION_BATCH])
            inputs = {name: tensor.to(device.kind) for name, tensor in batch.items()}
            model.generate(**inputs, max_new_tokens=OUTPUT_TOKENS, min_new_tokens=OUTPUT_TOKENS)

    return generate


def measure(size: str, device: Device, rows: int, rounds: int) -> Iterator[tuple[str, str, float]]:
    """For each way to train, generate, judge and guard: the kind of work, the way, and its rows a second."""
    ways_to_train, ways_to_generate = ["stock", "gistline"], ["stock", "gistline"]
    if device.kind == "cuda" and device.has_compiler:
        ways_to_train.append("gistline, train.compile")
    if device.has_bf16:
        ways_to_generate.append("gistline, generate.quantization=bf16")

    with TemporaryDirectory() as folder:
        t5 = random_model(size, Path(folder, "t5"))
        classifier = gpu_judging.random_classifier(*SIZES[size], Path(folder, "classifier"))
        sources, pairs = random_tokens(rows, 64, 512), gpu_judging.random_pairs(rows)
        works: list[tuple[Callable[..., Callable[[], object]], Family, Any, list[str]]] = [
            (training, t5, sources, ways_to_train),
            (generation, t5, sources, ways_to_generate),
            (gpu_judging.yes_no_judge, t5, pairs, ["stock", "gistline"]),
            (gpu_judging.entailment_judge, classifier, pairs, ["stock", "gistline"]),
            (gpu_judging.guard, t5, pairs, ["one answer at a time", "all answers together"]),
        ]
        for work, family, inputs, ways in works:
            for way in ways:
                seconds = seconds_of(work(family, device, inputs, way), device, rounds)
                yield work.__name__, way, rows / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["base", "large"])
    parser.add_argument("--rows", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    device = resolve_device()
    if device.kind != "cuda" and args.sizes != ["tiny"]:
        raise SystemExit("PyTorch finds no CUDA or ROCm GPU here. To check this script without one, add --sizes tiny.")
    print(
        f"{device.name}, torch {torch.__version__}\n\n| Size | Work | Way | Rows/s | × the first way |\n{'|---' * 5}|"
    )
    for size in args.sizes:
        first_speeds: dict[str, float] = {}
        for work, way, speed in measure(size, device, args.rows, args.rounds):
            first_speed = first_speeds.setdefault(work, speed)
            print(f"| {size} | {work} | {way} | {speed:.1f} | {speed / first_speed:.2f} |", flush=True)
