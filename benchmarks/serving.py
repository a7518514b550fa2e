"""The server against `predict --data` and a plain wrapper, and overloaded. It serves the default run's model."""

import json
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil
import requests

import gistline
from benchmarks.default_run import STORE, default_model
from benchmarks.harness import GISTLINE, arguments, report
from gistline_core.data.readers.paths import SAMPLES

SERVE = [*GISTLINE, "serve", "summarize", "--port", "0"]
LARGE_CLIENTS = 8


class Timing(NamedTuple):
    """One timed pass over some texts."""

    rate: float
    """Summaries a second."""
    latencies: list[float]
    """Each request's seconds. Empty where no requests were made."""
    answers: list[str]


@contextmanager
def running(command: list[str]) -> Iterator[tuple[str, psutil.Process]]:
    """A context that runs a server's command, and gives the URL that the server prints and its process."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            (url,) = re.findall(r"http://\S+", server.stdout.readline() if server.stdout else "")
            yield url, psutil.Process(server.pid)
        finally:
            server.terminate()


def ask(url: str, texts: list[str], clients: int) -> Timing:
    """The timing of sending each text in a request of its own, from this many clients at once."""

    def request(text: str) -> tuple[float, str]:
        start = time.perf_counter()
        (answer,) = requests.post(url, json={"inputs": [text]}, timeout=600).json()["predictions"]
        return time.perf_counter() - start, answer

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        seconds, answers = zip(*pool.map(request, texts), strict=True)
    return Timing(len(texts) / (time.perf_counter() - start), list(seconds), list(answers))


def predict_command(texts: list[str], folder: Path) -> Timing:
    """The timing of `predict --data` on the texts, including the command's start."""
    given, written = folder / "texts.jsonl", folder / "summaries.jsonl"
    given.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    start = time.perf_counter()
    subprocess.run(
        [*GISTLINE, "predict", "summarize", "--data", given, "--output", written], capture_output=True, check=True
    )
    rate = len(texts) / (time.perf_counter() - start)
    return Timing(rate, [], [json.loads(line)["prediction"] for line in written.read_bytes().splitlines()])


def throughput(model: gistline.Model, texts: list[str], rounds: int, folder: Path) -> Iterator[dict[str, Any]]:
    """A table row for each way to get summaries, with its speed and its agreement with `Model.predict`."""
    timings: dict[tuple[str, int], list[Timing]] = defaultdict(list)
    plain = [sys.executable, "-m", "benchmarks.plain_server", str(model.folder)]
    with running(SERVE) as (ours, _), running(plain) as (theirs, _):
        # Each has a name, a URL, the number of clients, and the number of texts (None for all).
        loads = [("serve", ours, 16, None), ("serve", ours, 1, 12), ("Plain", theirs, 16, 16), ("Plain", theirs, 1, 4)]
        for _ in range(rounds):
            start = time.perf_counter()
            expected = model.predict(texts)
            timings["Model.predict", 0].append(Timing(len(texts) / (time.perf_counter() - start), [], expected))
            timings["predict --data", 0].append(predict_command(texts, folder))
            for name, url, clients, count in loads:
                timings[name, clients].append(ask(url, texts[:count], clients))

    for (name, clients), runs in timings.items():
        latencies = [seconds for run in runs for seconds in run.latencies]
        answers = runs[-1].answers
        yield {
            "What": name,
            "Clients": clients or "",
            "Summaries/s": median(run.rate for run in runs),
            "Median s": median(latencies) if latencies else "",
            "95% s": quantiles(latencies, n=20)[-1] if latencies else "",
            "Same text": f"{sum(map(str.__eq__, answers, expected))} of {len(answers)}",
        }


def keep_asking(url: str, text: str, timeout: float, end: float, replies: list[tuple[int, float]]) -> None:
    """Sends the text again and again until the time `end`, and appends each reply's status and seconds to `replies`."""
    while (start := time.monotonic()) < end:
        try:
            response = requests.post(url, json={"inputs": [text]}, timeout=timeout)
        except requests.Timeout:
            continue
        replies.append((response.status_code, time.monotonic() - start))
        time.sleep(float(response.headers.get("Retry-After", 0)))


def overload(texts: list[str], seconds: float) -> Iterator[dict[str, Any]]:
    """Two table rows, on what 1 and then 300 ordinary clients get from an overloaded server.

    Meanwhile eight other clients send 950 KB and hang up after five seconds, again and again.
    """
    large = (" ".join(texts) * 20)[:940_000]
    with running(SERVE) as (url, process):
        for others in (1, 300):
            replies: list[tuple[int, float]] = []
            end = time.monotonic() + seconds
            peak = 0
            with ThreadPoolExecutor(LARGE_CLIENTS + others) as pool:
                clients = [pool.submit(keep_asking, url, large, 5, end, []) for _ in range(LARGE_CLIENTS)]
                clients += [pool.submit(keep_asking, url, text, 600, end, replies) for text in (texts * 2)[:others]]
                while not all(client.done() for client in clients):
                    peak = max(peak, process.memory_info().rss)
                    time.sleep(0.1)

            latencies = defaultdict(list)
            for status, latency in replies:
                latencies[status].append(latency)
            yield {
                "Other clients": others,
                "Their answers": {status: len(values) for status, values in latencies.items()},
                "Median s": {status: round(median(values), 2) for status, values in latencies.items()},
                "Client errors": sum(client.exception() is not None for client in clients),
                "Peak MB": peak // 2**20,
            }


if __name__ == "__main__":
    args = arguments(store=STORE, rows=128, rounds=2, seconds=20.0)
    champion = default_model(args.store)
    sources = []
    for path in sorted(Path(SAMPLES / "summarize").iterdir()):
        sources += [json.loads(line)["dialogue"] for line in path.read_bytes().splitlines()]
    with TemporaryDirectory() as temporary:
        report("serving", throughput(champion, sources[: args.rows], args.rounds, Path(temporary)))
    if args.seconds:
        report("overload", overload(sources, args.seconds))
