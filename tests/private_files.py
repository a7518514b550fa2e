"""A loopback server that wants a password and a signature, and a search of a folder's bytes."""

import base64
import functools
import threading
from contextlib import contextmanager
from http.server import HTTPServer, SimpleHTTPRequestHandler

LOGIN = "anna:MADEUP-PASSWORD"
QUERY = "sig=MADEUP-SIGNATURE"


class _Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        is_known = self.headers["Authorization"] == f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
        if is_known and self.path.endswith(f"?{QUERY}"):
            return super().send_head()
        return self.send_error(403)

    def log_message(self, *_):
        pass


@contextmanager
def password_server(folder):
    """Serves the folder to those who give `LOGIN` and `QUERY`, and yields the host with its port."""
    with HTTPServer(("127.0.0.1", 0), functools.partial(_Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def files_with(text, *folders):
    """The files below the folders that hold the text."""
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]
