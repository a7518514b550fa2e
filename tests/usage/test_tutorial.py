import json
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import servers
import tiny
from scheduling.conftest import table  # noqa: F401

ROOT = Path(__file__).parents[2]
SET_UP = ("make install", "source .venv/bin/activate")


def commands_of_the_tutorial(name):
    page = (ROOT / "docs" / "tutorial.md").read_text()
    blocks = "".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL)).replace("support", name)
    return [shlex.split(line) for line in blocks.splitlines() if line not in SET_UP]


def replace_the_sample(file):
    """Gives the file rows that a tiny model can learn, in the same form."""
    rows = list(tiny.order_rows(200))
    if file.endswith(".csv"):
        pd.DataFrame(rows).to_csv(file, index=False)
    else:
        logged_call = runpy.run_path(ROOT / "examples" / "sample_logs.py")["logged_call"]
        Path(file).write_text("".join(logged_call(**row) for row in rows))


def test_every_command_of_the_tutorial(cli, command, tiny_model, name, table, tmp_path):  # noqa: F811
    """Both ways in are taken, with a tiny model. Each trains under a name of its own, and the first is served."""
    small = tiny.QUICK | {"model.name": tiny_model()}
    profiles, trainings, others = {}, {}, ""

    def run(*arguments, settings=None):
        done = cli(*arguments, settings=settings)
        assert done.code == 0, done.err
        return " ".join(done.out.split())

    with ExitStack() as running:
        for line in commands_of_the_tutorial(name):
            match line:
                case ["python", script, file] if script.startswith("examples/"):
                    subprocess.run([sys.executable, ROOT / script, file], check=True)
                case ["python", "run.py", "data", file]:
                    profiles[file] = run("data", file)
                    replace_the_sample(file)
                case ["python", "run.py", "--pipeline", _, "--data", file, "--name", _]:
                    trainings[file] = run(*line[2:-1], f"{name}-again" if trainings else name, settings=small)
                case ["python", "run.py", "serve", *_]:
                    server = running.enter_context(
                        servers.as_a_command(command(*line[2:], "--port=0"), tmp_path / "log")
                    )
                    health = server.get("/health").json()
                case ["curl", url, *_, body]:
                    answer = server.post(url.removeprefix("http://127.0.0.1:5001"), json.loads(body)).json()
                case _:
                    others += run(*line[2:], settings=small if "--pipeline" in line else None)

    for file in ("tickets.csv", "logs.jsonl"):
        assert "Rows train 214, validation 20, test 21" in profiles[file]
        assert "is now the champion" in trainings[file]
    assert "Prompt Summarize this conversation: {text}" in profiles["logs.jsonl"]
    assert "your LLM" in trainings["logs.jsonl"]

    assert health["guard"]["threshold"] == 50
    assert health["recording"]
    assert answer["model"] == f"{name}@1"
    assert answer["results"][0]["withheld"] == (answer["results"][0]["confidence"] < 50)
    assert "0 3 * * *" in others
    assert "gistline" not in table.read_text()
