"""A webhook on loopback that keeps what it is sent."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

from tests.support.servers import serving_http


@contextmanager
def webhook(path="/hook"):
    hook = SimpleNamespace(messages=[], is_down=False)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if not hook.is_down:
                hook.messages.append(json.loads(body))
            self.send_response(503 if hook.is_down else 204)
            self.end_headers()

        def log_message(self, *args):
            pass

    with serving_http(Handler) as url:
        hook.url = url + path
        yield hook
