import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.answer()
        if status == 200:
            self.server.received.append(body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.server.reply)

    def log_message(self, *_):
        pass


@contextmanager
def hook_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.received, server.answer, server.reply = [], lambda: 200, b""
        server.url = f"http://127.0.0.1:{server.server_port}/hook/SECRET-TOKEN"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hooks():
    """Starts webhooks on loopback. Each keeps what it `received`; `answer()` gives its status."""
    with ExitStack() as servers:
        yield lambda: servers.enter_context(hook_server())
