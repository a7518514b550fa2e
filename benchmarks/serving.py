"""The server against `predict --data` and a plain wrapper, and overloaded. Uses t5-small tuned on the sample."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import requests

import gistline
from benchmarks.harness import GISTLINE, arguments, report
from gistline_core.data.readers.paths import SAMPLES

SERVE = [*GISTLINE, "serve", "summarize", "--port", "0"]


@contextmanager
def running(command: list[str]) -> Iterator[tuple[str, psutil.Process]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            (url,) = re.findall(r"http://\S+", server.stdout.readline() if server.stdout else "")
            yield url, psutil.Process(server.pid)
        finally:
            server.terminate()


def ask(url: str, texts: list[str], clients: int) -> tuple[float, list[float], list[str]]:
    """Summaries a second, each request's seconds, and the answers."""

    def request(text: str) -> tuple[float, str]:
        start = time.perf_counter()
        (answer,) = requests.post(url, json={"inputs": [text]}, timeout=600).json()["predictions"]
        return time.perf_counter() - start, answer

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        seconds, answers = zip(*pool.map(request, texts), strict=True)
    return len(texts) / (time.perf_counter() - start), list(seconds), list(answers)


def predict_command(texts: list[str], folder: Path) -> tuple[float, list[float], list[str]]:
    given, written = folder / "texts.jsonl", folder / "summaries.jsonl"
    given.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    start = time.perf_counter()
    subprocess.run(
        [*GISTLINE, "predict", "summarize", "--data", given, "--output", written], capture_output=True, check=True
    )
    rate = len(texts) / (time.perf_counter() - start)
    return rate, [], [json.loads(line)["prediction"] for line in written.read_bytes().splitlines()]


def throughput(texts: list[str], rounds: int, folder: Path) -> Iterator[dict[str, Any]]:
    model, found = gistline.load("summarize"), dict[tuple[str, int], list[Any]]()
    plain = [sys.executable, "-m", "benchmarks.plain_server", str(model.folder)]
    with running(SERVE) as (ours, _), running(plain) as (theirs, _):
        loads = [("serve", ours, 16, None), ("serve", ours, 1, 20), ("Plain", theirs, 16, 48), ("Plain", theirs, 1, 10)]
        for _ in range(rounds):
            start = time.perf_counter()
            right = model.predict(texts)
            found.setdefault(("Model.predict", 0), []).append((len(texts) / (time.perf_counter() - start), [], right))
            found.setdefault(("predict --data", 0), []).append(predict_command(texts, folder))
            for name, url, clients, count in loads:
                found.setdefault((name, clients), []).append(ask(url, texts[:count], clients))
    for (name, clients), runs in found.items():
        seconds, answers = [one for run in runs for one in run[1]], runs[-1][2]
        yield {
            "What": name,
            "Clients": clients or "",
            "Summaries/s": median(run[0] for run in runs),
            "Median s": median(seconds) if seconds else "",
            "95% s": quantiles(seconds, n=20)[-1] if seconds else "",
            "Same text": f"{sum(map(str.__eq__, answers, right))} of {len(answers)}",
        }


def overload(texts: list[str], seconds: float) -> Iterator[dict[str, Any]]:
    """Eight clients send 950 KB and hang up after five seconds, again and again; then 300 others join them."""
    large = (" ".join(texts) * 20)[:940_000]
    with running(SERVE) as (url, process):
        for others in (1, 300):
            answers, end, peak = list[tuple[Any, float]](), time.monotonic() + seconds, 0

            def client(text: str, answers: list[Any] = answers, end: float = end) -> None:
                while (start := time.monotonic()) < end:
                    try:
                        status = requests.post(url, json={"inputs": [text]}, timeout=5 if text is large else 600)
                    except requests.Timeout:
                        continue
                    answers += [(status.status_code, time.monotonic() - start)] * (text is not large)
                    time.sleep(float(status.headers.get("Retry-After", 0)))

            with ThreadPoolExecutor(8 + others) as pool:
                clients = [pool.submit(client, text) for text in [large] * 8 + (texts * 2)[:others]]
                while not all(one.done() for one in clients):
                    peak = max(peak, process.memory_info().rss)
                    time.sleep(0.1)
            yield {
                "Other clients": others,
                "Their answers": dict(Counter(status for status, _ in answers)),
                "Median s": {
                    one: round(median(s for status, s in answers if status == one), 2) for one in dict(answers)
                },
                "Client errors": sum(one.exception() is not None for one in clients),
                "Peak MB": peak // 2**20,
            }


if __name__ == "__main__":
    args = arguments(rounds=3, seconds=20.0, store="")
    with TemporaryDirectory() as temporary:
        os.environ["ZENML_CONFIG_PATH"] = args.store or temporary
        if not args.store:
            subprocess.run([*GISTLINE, "--pipeline", "summarize"], stdout=subprocess.DEVNULL, check=True)
        lines = (
            line for path in sorted(Path(SAMPLES / "summarize").iterdir()) for line in path.read_bytes().splitlines()
        )
        sources = [json.loads(line)["dialogue"] for line in lines]
        report("serving", throughput(sources, args.rounds, Path(temporary)))
        report("overload", overload(sources, args.seconds))
