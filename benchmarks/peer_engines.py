"""Other engines that can run a model, each as its documentation would have it, in an environment of their own.

`python peer_engines.py ENGINE FOLDER SCRATCH` converts the model in the folder. For each line of JSON that it is then
sent, with `prompts`, `batch`, `num_beams` and `max_new_tokens`, it prints a line of JSON with the outputs.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

Generate = Callable[[list[str], int, int, int], list[str]]
MAX_SOURCE_TOKENS = 512
NO_TELEMETRY = dict.fromkeys(["OPENVINO_TELEMETRY_OPTOUT", "NNCF_CI", "ORT_DISABLE_TELEMETRY"], "1")


def ctranslate2_int8(folder: Path, scratch: Path, tokenizer: Any) -> Generate:
    """CTranslate2 in int8, with a batch on each core, which is its fastest setting."""
    import ctranslate2

    converted = ctranslate2.converters.TransformersConverter(str(folder)).convert(scratch / "converted", None, "int8")
    translator = ctranslate2.Translator(str(converted), inter_threads=os.cpu_count(), intra_threads=1)

    def generate(prompts: list[str], batch: int, num_beams: int, max_new_tokens: int) -> list[str]:
        ids = tokenizer(prompts, truncation=True, max_length=MAX_SOURCE_TOKENS).input_ids
        sources = [tokenizer.convert_ids_to_tokens(row) for row in ids]
        results = translator.translate_batch(
            sources, max_batch_size=batch, beam_size=num_beams, max_decoding_length=max_new_tokens
        )
        return [tokenizer.decode(tokenizer.convert_tokens_to_ids(result.hypotheses[0])) for result in results]

    return generate


def openvino_int8(folder: Path, scratch: Path, tokenizer: Any) -> Generate:
    """OpenVINO through Optimum, with int8 weights."""
    from optimum.intel import OVModelForSeq2SeqLM

    model = OVModelForSeq2SeqLM.from_pretrained(folder, export=True, load_in_8bit=True)
    return partial(_generate_in_batches, model, tokenizer)


def onnx_runtime_int8(folder: Path, scratch: Path, tokenizer: Any) -> Generate:
    """ONNX Runtime through Optimum, with dynamic quantization to int8."""
    from onnxruntime.quantization import quantize_dynamic
    from optimum.onnxruntime import ORTModelForSeq2SeqLM

    exported, quantized = scratch / "exported", scratch / "quantized"
    ORTModelForSeq2SeqLM.from_pretrained(folder, export=True).save_pretrained(exported)
    shutil.copytree(exported, quantized, ignore=shutil.ignore_patterns("*.onnx*"))
    for graph in exported.glob("*.onnx"):
        quantize_dynamic(graph, quantized / graph.name, per_channel=True, reduce_range=True)
    return partial(_generate_in_batches, ORTModelForSeq2SeqLM.from_pretrained(quantized), tokenizer)


def _generate_in_batches(
    model: Any, tokenizer: Any, prompts: list[str], batch: int, num_beams: int, max_new_tokens: int
) -> list[str]:
    """The outputs of a model that has transformers' `generate`, from batches that are sorted by length."""
    order = sorted(range(len(prompts)), key=lambda row: len(prompts[row]))
    outputs: dict[int, str] = {}
    for start in range(0, len(order), batch):
        rows = order[start : start + batch]
        texts = [prompts[row] for row in rows]
        inputs = tokenizer(texts, truncation=True, max_length=MAX_SOURCE_TOKENS, padding=True, return_tensors="pt")
        ids = model.generate(**inputs, num_beams=num_beams, max_new_tokens=max_new_tokens, early_stopping=True)
        outputs |= dict(zip(rows, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True))
    return [outputs[row] for row in range(len(prompts))]


ENGINES = {"CTranslate2": ctranslate2_int8, "OpenVINO": openvino_int8, "ONNX Runtime": onnx_runtime_int8}

if __name__ == "__main__":
    os.environ |= NO_TELEMETRY
    replies, sys.stdout = sys.stdout, sys.stderr  # the exporters print
    name, model_folder, scratch_folder = sys.argv[1:]
    engine = ENGINES[name](Path(model_folder), Path(scratch_folder), AutoTokenizer.from_pretrained(model_folder))
    for line in sys.stdin:
        print(json.dumps(engine(**json.loads(line))), file=replies, flush=True)
