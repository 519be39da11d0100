import json
from base64 import b64encode
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from tests.support.servers import serving_http

SECRET = "sk-lf-MARKER"


@pytest.fixture
def langfuse(monkeypatch):
    server = SimpleNamespace(scores=[], status=lambda body: 202)
    password = b64encode(f"pk-lf-1:{SECRET}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            asked = self.path, self.headers["Authorization"]
            is_right = asked == ("/api/public/scores", f"Basic {password}")
            if (status := server.status(body) if is_right else 401) < 300:
                server.scores += body if isinstance(body, list) else [body]
            self.send_response(status)
            self.end_headers()

        def log_message(self, *args):
            pass

    with serving_http(Handler) as url:
        monkeypatch.setenv("RAGVIGIL_WRITE_BACK__LANGFUSE", url)
        monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk-lf-1")
        monkeypatch.setenv("RAGVIGIL_WRITE_BACK__LANGFUSE_SECRET_KEY", SECRET)
        yield server
