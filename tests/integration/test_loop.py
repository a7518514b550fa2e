"""Serve, correct, retrain on a schedule, promote and roll back, while clients never stop asking."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pytest
import servers
import tiny
from servers import wait_until
from stored_example import CRONTAB

pytestmark = pytest.mark.slow


def test_corrections_come_back_as_a_new_champion(cli, command, tiny_model, name, tmp_path, monkeypatch):
    (tmp_path / "crontab").write_text(CRONTAB)
    (tmp_path / "crontab").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    rows, records = list(tiny.order_rows(240)), tmp_path / "records"
    data = tiny.write_rows(tmp_path / "orders.jsonl", (row | {"summary": "the customer wants one"} for row in rows))
    held_out = tiny.write_orders(tmp_path / "held-out")
    splits = [f"--set=data.{split}={held_out / split}.jsonl" for split in ("validation", "test")]
    job = ("--pipeline", "summarize", "--data", data, *splits, "--model", tiny_model(), "--name", name, "--json")
    assert cli(*job, settings=tiny.QUICK).json["promoted"]

    def fire():
        subprocess.run((tmp_path / "table").read_text().split(" ", 5)[5], shell=True, env={}, check=True)
        return [version["version"] for version in cli("models", "list", name, "--json").json]

    serve, stop = command("serve", name, "--port", 0, "--follow", "--record", records), threading.Event()
    with servers.as_a_command(serve, tmp_path / "log") as server, ThreadPoolExecutor(3) as clients:

        def load():
            seen = []
            while not stop.wait(0.05):
                seen.append(server.predict("send one red lamp")["model"])
            return [model for model, _ in groupby(seen)]

        loads = [clients.submit(load) for _ in range(3)]
        try:
            schedule = cli(*job, "--schedule", "@daily", settings=tiny.QUICK | {"data.corrections": records}).json
            assert fire() == [1]

            for row, result in zip(rows, server.predict(*(row["text"] for row in rows))["results"], strict=True):
                assert server.post("/feedback", {"id": result["id"], "target": row["summary"]}).status_code == 200
            assert sorted(fire()) == [1, 2]
            wait_until(lambda: server.get("/health").json()["model"] == f"{name}@2")
            assert server.predict("hello. send one red lamp now.")["results"][0]["text"].startswith(
                "the customer wants a"
            )

            assert cli("models", "rollback", name).code == 0
            wait_until(lambda: server.get("/health").json()["model"] == f"{name}@1")
            stop.wait(1)
        finally:
            stop.set()
        assert [one.result() for one in loads] == [[f"{name}@{version}" for version in (1, 2, 1)]] * 3
        last = server.predict("one more")["results"][0]["id"]
        assert server.post("/feedback", {"id": last, "target": "the last word"}).status_code == 200
    assert server.process.returncode == -9
    profile = cli("data", data, *splits, "--json", settings={"data.corrections": records}).json
    assert profile["corrections"]["added"] == 1
    cli("schedules", "delete", schedule["id"])
