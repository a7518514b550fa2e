import json
import re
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


def test_every_command_of_the_tutorial(cli, command, tiny_model, name, table, tmp_path):  # noqa: F811
    """With a tiny model, and so with rows that it can learn."""
    page = (ROOT / "docs" / "tutorial.md").read_text()
    blocks = "".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL)).replace("support", name)
    sample, *lines = map(shlex.split, blocks.splitlines())
    subprocess.run([sys.executable, ROOT / sample[1], *sample[2:]], check=True)
    assert pd.read_csv("tickets.csv").shape == (255, 2)
    pd.DataFrame(tiny.order_rows(200)).to_csv("tickets.csv", index=False)

    small = {"--pipeline": tiny.QUICK | {"model.name": tiny_model()}, "check": {"score.judge": "off"}}
    printed = []
    with ExitStack() as running:
        for line in lines:
            if line[2] == "serve":
                server = running.enter_context(servers.as_a_command(command(*line[2:], "--port=0"), tmp_path / "log"))
            elif line[0] == "curl":
                answer = server.post(line[1].removeprefix("http://127.0.0.1:5001"), json.loads(line[-1]))
                assert answer.json()["model"] == f"{name}@1"
            else:
                done = cli(*line[2:], settings=small.get(line[2]))
                assert done.code == 0, done.err
                printed.append(done.out)
    for expected in ("is now the champion", "Wrote 200 predictions", "rows are doubtful", "0 3 * * *"):
        assert expected in "".join(printed)
    assert "gistline" not in table.read_text()
