"""The baseline for serving: FastAPI around `generate`. `python -m benchmarks.plain_server FOLDER`"""

import socket
import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from benchmarks.stock import Generator

app = FastAPI()
generator = Generator(Path(sys.argv[1]), early_stopping=True)  # the folder has its beams and its length


@app.post("/invocations")
def invocations(body: dict[str, list[str]]) -> dict[str, list[str]]:
    """A summary for each of the body's `inputs`."""
    return {"predictions": generator.predict(body["inputs"], batch=8)}


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/invocations", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run(sockets=[listener])
