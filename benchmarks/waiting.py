"""How long a person waits for commands, and a client for the server. Uses t5-small tuned on the sample."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

import requests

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
    lines = {
        "--help": ([*GISTLINE, "--help"], 0),
        "A config error": ([*MAIN_JOB, "--set", "train.epochs=1"], 2),
        "data, on the sample": ([*GISTLINE, "data", str(SAMPLES / "summarize")], 0),
        "A fully cached run": (MAIN_JOB, 0),
        "predict, cold": ([*GISTLINE, "predict", "summarize", text], 0),
        "The same with plain transformers": ([sys.executable, "-c", PLAIN_SCRIPT, model_dir, text], 0),
    }
    runs = {title: partial(subprocess.run, line, capture_output=True) for title, (line, _) in lines.items()}
    for title, (seconds, done) in interleaved(runs, rounds).items():
        if done.returncode != lines[title][1]:
            raise SystemExit(done.stderr.decode())
        yield {"Command": title, "Seconds": seconds}


def serving(answers: dict[str, str], count: int) -> Iterator[dict[str, Any]]:
    """Every fifth request is a bad one."""
    with subprocess.Popen(
        [*GISTLINE, "serve", "summarize", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        (url,) = re.findall(r"http://\S+", server.stdout.readline() if server.stdout else "")

        def request(number: int) -> tuple[bool, float, bool]:
            text, good, start = list(answers)[number % len(answers)], number % 5 != 4, time.perf_counter()
            answer = requests.post(
                url, json={"inputs": [text], "params": {} if good else {"num_beams": 99}}, timeout=120
            )
            right = answer.json() == {"predictions": [answers[text]]} if good else answer.status_code == 400
            return good, time.perf_counter() - start, right

        try:
            for clients, total in ((1, count // 20), (8, count)):
                start = time.perf_counter()
                with ThreadPoolExecutor(clients) as pool:
                    results = list(pool.map(request, range(total)))
                latencies = [seconds for good, seconds, _ in results if good]
                yield {
                    "Clients": clients,
                    "Answered rightly": f"{sum(right for *_, right in results)}/{total}",
                    "Summaries/s": len(latencies) / (time.perf_counter() - start),
                    "Median s": median(latencies),
                    "95% s": quantiles(latencies, n=20)[-1],
                    "Refusal, median s": median(seconds for good, seconds, _ in results if not good),
                }
        finally:
            server.terminate()


if __name__ == "__main__":
    args = arguments(rounds=3, requests=500, store="")
    with TemporaryDirectory() as temporary:
        os.environ["ZENML_CONFIG_PATH"] = args.store or temporary
        result = json.loads(subprocess.run(MAIN_JOB, stdout=subprocess.PIPE, check=True).stdout)
        rows = map(json.loads, Path(result["predictions"]).read_text().splitlines())
        scored = {row["source"]: row["prediction"] for row in rows}
        report("waiting", commands(result["model_dir"], next(iter(scored)), args.rounds))
        report("serving", serving(scored, args.requests))
