"""Real servers on loopback: in a thread of the tests, or as the command."""

import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import requests

from gistline_core.serving.app import build_app
from gistline_core.serving.server import http_server, listen


class Client:
    def __init__(self, url, service=None, process=None):
        self.url, self.service, self.process = url, service, process

    def get(self, route, **options):
        return requests.get(self.url + route, timeout=120, **options)

    def post(self, route, json=None, **options):
        return requests.post(self.url + route, json=json, timeout=120, **options)

    def predict(self, *inputs):
        answer = self.post("/predict", {"inputs": inputs})
        assert answer.status_code == 200, answer.text
        return answer.json()

    @property
    def openai(self):
        """An unchanged application's client, which retries as usual."""
        import openai

        return openai.OpenAI(base_url=self.url + "/v1", api_key="none")

    def gauge(self, name):
        return float(re.search(rf"^{re.escape(name)} (.+)", self.get("/metrics").text, re.MULTILINE)[1])

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=120)

    def begin(self, body, length=None):
        """An open connection with a request on it."""
        connection = self.connect()
        head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {length or len(body)}"
        connection.sendall(f"POST /predict HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        return connection


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def in_a_thread(service, token="", port=0):
    listener, url = listen("127.0.0.1", port)
    server = http_server(build_app(service, token), drain_seconds=1)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield Client(url, service)
    finally:
        server.should_exit = True
        thread.join()
        service.close()


@contextmanager
def as_a_command(line, log, **options):
    options |= {"stdout": subprocess.PIPE, "text": True}
    with log.open("w") as errors, subprocess.Popen(line, stderr=errors, **options) as process:
        try:
            found = re.search(r"(http://127\.0\.0\.1:\d+)/invocations", process.stdout.readline())
            assert found, log.read_text()
            yield Client(found[1], process=process)
        finally:
            process.kill()
