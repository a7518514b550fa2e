"""A whole store as a release left it: two versions, an interrupted training, and each pipeline's run and schedule.

From the third release on, it also has a teacher's cache, a guard, people's votes and a forgotten text.

For each release, `python tests/stored_example.py NAME` adds an example. The old ones stay.
"""

import base64
import io
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

import servers
import tiny
from reviews import Reviewer

from gistline_core.files import files_under
from gistline_core.inference.outputs import Output
from gistline_core.serving.fallback import FallbackAnswer
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.results import Result

CHECKOUT = Path(__file__).resolve().parents[1]
EXAMPLES = CHECKOUT / "tests" / "compatibility"
FORGOTTEN = "hello. send one red lamp to Zelda Quarrington at the old mill house please."
CRONTAB = """#!/bin/sh
table="$(dirname "$0")/table"
if [ "$1" != -l ]; then cat >"$table"; elif [ -e "$table" ]; then cat "$table"; else
    echo "no crontab for you" >&2; exit 1
fi
"""
_SET_TRACKER = "UPDATE stack_component SET configuration = ? WHERE flavor = 'mlflow'"


def unpack(archive, root):
    with tarfile.open(archive) as tar:
        for member in tar:
            content, path = tar.extractfile(member).read(), root / member.name
            for mark, place in _places(root).items():
                content = content.replace(mark, place)
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".sql":
                with closing(sqlite3.connect(path.with_suffix(".db"))) as database:
                    database.executescript(content.decode())
            else:
                path.write_bytes(content)
    tracker = json.dumps({"tracking_uri": f"sqlite:///{root}/store/gistline/mlflow.db"})
    _change_zenml_database(root, _SET_TRACKER, base64.b64encode(tracker.encode()))  # the one path that ZenML encodes
    return root


def _places(root):
    places = {"@ROOT@": root, "@PYTHON@": sys.executable, "@ENVIRONMENT@": sys.prefix, "@CHECKOUT@": CHECKOUT}
    places["@STDLIB@"] = sysconfig.get_path("stdlib")
    return {mark.encode(): str(place).encode() for mark, place in places.items()}


def _change_zenml_database(root, statement, *values):
    with closing(sqlite3.connect(next(root.rglob("zenml.db")))) as database, database:
        database.execute(statement, values)


def _environment(root):
    variables = {"PATH": f"{root}/bin:/usr/bin:/bin", "HOME": f"{root}/home", "ZENML_CONFIG_PATH": f"{root}/store"}
    return {"env": variables | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}, "cwd": root}


def _training(name, changes):
    settings = (f"--set={key}={value}" for key, value in (tiny.QUICK | changes).items())
    return ["--pipeline=summarize", "--model=tiny", "--data=orders", f"--name={name}", *settings]


def _train(root):
    (root / "bin").mkdir()
    (root / "bin" / "crontab").write_text(CRONTAB)
    (root / "bin" / "crontab").chmod(0o755)
    tiny.build_model("t5", root / "tiny", d_model=16, d_kv=4, d_ff=32, num_layers=1)
    tiny.write_orders(root / "orders")
    options, gistline = _environment(root), [sys.executable, CHECKOUT / "run.py"]

    def job(changes):
        return [*gistline, *_training("orders", {"generate.no_repeat_ngram_size": 3} | changes)]

    subprocess.run(job({}), check=True, **options)
    subprocess.run(job({"generate.max_new_tokens": 2}), check=True, **options)
    subprocess.run([*gistline, "models", "promote", "orders@2"], check=True, **options)
    longer = job({"train.max_steps": 200, "train.save_steps": 120})
    with subprocess.Popen(longer, **options) as doomed:
        while doomed.poll() is None and not any(root.glob("store/gistline/checkpoints/*/checkpoint-120")):
            time.sleep(0.01)
        doomed.terminate()
    subprocess.run([*longer, "--schedule=@daily"], check=True, **options)


def _use(root):
    recorder = Recorder(root / "records", keep_days=1)
    for row in tiny.order_rows(12, seed=7):
        answer = recorder.answered("orders@2", Result(row["text"], Output(text="the customer"), []))
    recorder.corrected(answer, row["summary"])
    model = ["--model=orders", "--data=orders", "--set=generate.max_new_tokens=3"]
    choices = {"search.trials": 2, "search.decoding": True, "data.corrections": "records", "gate.incumbent": "text"}
    for job in (
        ["--pipeline=evaluate", *model],
        ["--pipeline=predict", *model, "--output=answers.jsonl"],
        ["--pipeline=predict", *model, "--output=sharded.jsonl", "--set=shards=2"],
        ["--pipeline=monitor", "--model=orders", "--data=records"],
        _training("searched", choices),
    ):
        for when in ([], ["--schedule=@daily"]):
            subprocess.run([sys.executable, CHECKOUT / "run.py", *job, *when], check=True, **_environment(root))


def _gistline(root, *arguments):
    """Runs a command on the example's store, and returns what it printed."""
    line = [sys.executable, CHECKOUT / "run.py", *arguments]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True, **_environment(root)).stdout


def _teach_and_guard(root):
    """Stores `guarded@1`, which a teacher taught, and `guarded@2`, which has a promise from people's labels."""
    tiny.write_orders(root / "texts")
    texts = [{"text": row["text"]} for row in tiny.order_rows(10, seed=8)]
    tiny.write_rows(root / "texts" / "train.jsonl", [*tiny.order_rows(96), *texts, {"text": FORGOTTEN}])
    taught = [*_training("guarded", {"teacher.name": "orders@1", "minutes": 30}), "--data=texts"]
    _gistline(root, *taught)
    _gistline(root, *taught, "--set=guard.threshold=1", "--schedule=@daily")

    predictions = Path(json.loads(_gistline(root, "models", "show", "guarded", "--json"))["predictions"])
    rows = map(json.loads, predictions.read_text().splitlines())
    labels = [{"source": row["source"], "summary": row["prediction"], "faithful": True} for row in rows]
    _gistline(root, "review", "guarded", "--labels", tiny.write_rows(root / "labels.jsonl", labels))
    promise = ["--set=train.num_train_epochs=0", "--set=guard.max_error=0.2", "--set=score.judge=off"]
    _gistline(root, "--pipeline=summarize", "--model=guarded", "--data=texts", *promise)

    recorder = Recorder(root / "fallback_records", keep_days=1)
    (row,) = tiny.order_rows(1, seed=9)
    withheld = Result(row["text"], Output(text="", confidence=0, withheld=True), [])
    recorder.answered("guarded@2", withheld.with_fallback(FallbackAnswer(row["summary"])))
    _gistline(root, "forget", "--text", FORGOTTEN, "--yes")


def _begin_a_review(root):
    """Stores `reviewed@1`, which has 3 of the 14 votes that it waits for."""
    _gistline(root, *_training("reviewed", {"gate.review_votes": 14}))
    line = [sys.executable, CHECKOUT / "run.py", "review", "reviewed@1", "--port=0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, **_environment(root)) as server:
        try:
            url = next(found[0] for said in server.stdout if (found := re.search(r"http://127\.0\.0\.1:\d+", said)))
            reviewer = Reviewer(servers.Client(url))
            for _ in range(3):
                reviewer.vote("right")
        finally:
            server.terminate()


def _pack(root, archive):
    shutil.rmtree(root / "home", ignore_errors=True)
    _change_zenml_database(root, _SET_TRACKER, b"")
    _change_zenml_database(root, "DELETE FROM flavor WHERE name NOT IN (SELECT flavor FROM stack_component)")
    with tarfile.open(archive, "x:xz") as tar:
        for path in files_under(root):
            content = path.read_bytes()
            if path.suffix == ".db":
                with closing(sqlite3.connect(path)) as database:
                    content, path = "\n".join(database.iterdump()).encode(), path.with_suffix(".sql")
            if path.name != "gistline.json":  # it is under its version's checksum
                for mark, place in _places(root).items():
                    content = content.replace(place, mark)
            member = tarfile.TarInfo(str(path.relative_to(root)))
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for stage in (_train, _use, _teach_and_guard, _begin_a_review):
            stage(Path(folder).resolve())
        _pack(Path(folder).resolve(), EXAMPLES / f"{sys.argv[1]}.tar.xz")
