"""A proxy in front of an S3 server, which sees every request and can spoil any of them."""

import threading
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import urlsplit

from tests.support.servers import serving_http

SLOW_DOWN = b"<Error><Code>ServiceUnavailable</Code><Message>Try later.</Message></Error>"


@contextmanager
def s3_proxy(upstream, port=0):
    """`proxy.decide(method, path)` returns None, "503", "drop", or "lose reply"."""
    proxy = SimpleNamespace(decide=lambda method, path: None, dropped_headers={"expect"})
    one_write_at_a_time = threading.Lock()  # moto's conditional writes are not atomic.

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self):
            with closing(HTTPConnection(urlsplit(upstream).netloc, timeout=60)) as self.upstream:
                super().handle()

        def relay(self):
            size = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(size)
            fault = proxy.decide(self.command, self.path) if len(body) == size else "drop"
            if fault == "503":
                return self.reply(503, [("Content-Length", len(SLOW_DOWN))], SLOW_DOWN)
            if fault != "drop":
                with one_write_at_a_time if self.command == "PUT" else nullcontext():
                    reply = self.forward(body)
            if fault:
                self.close_connection = True
                return None
            return self.reply(*reply)

        def forward(self, body):
            headers = {
                k: v for k, v in self.headers.items() if k.lower() not in proxy.dropped_headers
            }
            self.upstream.request(self.command, self.path, body, headers)
            reply = self.upstream.getresponse()
            content = reply.read()
            own = ("connection", "transfer-encoding", "server", "date")
            kept = {name.title(): v for name, v in reply.getheaders() if name.lower() not in own}
            return reply.status, ({"Content-Length": len(content)} | kept).items(), content

        def reply(self, status, headers, content):
            self.send_response(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

        def log_message(self, *args):
            pass

    with serving_http(Handler, port) as proxy.url:
        yield proxy
