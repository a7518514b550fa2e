"""How long a person waits for commands, with the default run's model."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.default_run import STORE, default_model
from benchmarks.harness import GISTLINE, arguments, interleaved, report
from gistline_core.data.readers.paths import SAMPLES

PLAIN_SCRIPT = """
import sys
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer, model = AutoTokenizer.from_pretrained(sys.argv[1]), AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1])
inputs = tokenizer("summarize: " + sys.argv[2], return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True))
"""
MAIN_JOB = [*GISTLINE, "--pipeline", "summarize", "--json"]


def commands(model_dir: str, text: str, rounds: int) -> Iterator[dict[str, Any]]:
    """A table row for each command, with its median seconds."""
    # For each title: the command line, and the exit status that it must end with.
    lines = {
        "--help": ([*GISTLINE, "--help"], 0),
        "A config error": ([*MAIN_JOB, "--set", "train.epochs=1"], 2),
        "data, on the sample": ([*GISTLINE, "data", str(SAMPLES / "summarize")], 0),
        "models list": ([*GISTLINE, "models", "list"], 0),
        "A fully cached run": (MAIN_JOB, 0),
        "predict, one text": ([*GISTLINE, "predict", "summarize", text], 0),
        "The same with plain transformers": ([sys.executable, "-c", PLAIN_SCRIPT, model_dir, text], 0),
    }
    runs = {title: partial(subprocess.run, line, capture_output=True) for title, (line, _) in lines.items()}
    for title, (seconds, done) in interleaved(runs, rounds).items():
        if done.returncode != lines[title][1]:
            raise SystemExit(done.stderr.decode())
        yield {"Command": title, "Seconds": seconds}


if __name__ == "__main__":
    args = arguments(rounds=3, store=STORE)
    default_model(args.store)
    result = json.loads(subprocess.run(MAIN_JOB, stdout=subprocess.PIPE, check=True).stdout)
    report("waiting", commands(result["model_dir"], result["samples"][0]["source"], args.rounds))
