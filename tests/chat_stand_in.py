"""A stand-in for a hosted LLM on loopback, which can be made to rate-limit, hang and fail."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def text(self):
        return self.body.get("input") or self.body["messages"][-1]["content"]


def completion(text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 30, "completion_tokens": 7}}, {}


def response(text, status="completed"):
    """An answer of the Responses API."""
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return 200, {"status": status, "output": [{"type": "reasoning"}, message]}, {}


TRICKLE = 200, ..., {}
"""An answer that never ends, and never falls silent."""


def error(status, message="", **headers):
    return status, {"error": {"message": message}}, {name.replace("_", "-"): value for name, value in headers.items()}


def summary_of(text):
    """What the stand-in writes for one of `tiny.order_rows`."""
    return "they ordered a " + re.search(r"send one (\w+ \w+)", text)[1]


class StandIn(ThreadingHTTPServer):
    """`respond(request)` gives a status, a document and headers, or None for the usual summary."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = lambda request: None
        self.models = ["big"]
        self.requests = []
        self.released = threading.Event()
        self.hang_ups = []
        """The handler of each trickling answer whose client has gone."""

    @property
    def texts(self):
        return [request.text for request in self.requests if request.body]

    def hang(self):
        self.released.wait(120)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._note({})
        self._send(200, {"data": [{"id": name} for name in self.server.models]}, {})

    def do_POST(self):
        request = self._note(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self._send(*(self.server.respond(request) or completion(summary_of(request.text))))

    def _note(self, body):
        request = Request(self.path, dict(self.headers), body, time.monotonic())
        self.server.requests.append(request)
        return request

    def _send(self, status, document, headers):
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            if document is ...:
                self._trickle()
            else:
                self.wfile.write(json.dumps(document).encode())

    def _trickle(self):
        try:
            while not self.server.released.wait(0.05):
                self.wfile.write(b" ")
        except OSError:
            self.server.hang_ups.append(self)

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
