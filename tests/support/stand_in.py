"""An OpenAI-compatible server on loopback, with set verdicts and faults on demand.

with StandIn() as judge:
    ...                          # use judge.base_url, with any model's name
    judge.fail(503, times=2)     # or hang(), go_away(); then recover(), come_back()
    judge.intercept = lambda request: "prose" if request.kind == "verdicts" else None
"""

import json
import math
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.stand_in_verdicts import embedding, read_prompt, reply_to


@dataclass
class Response:
    """A whole HTTP response, for `intercept` to return."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def error(status, message="The stand-in was told to fail.", headers=None, **fields):
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


@dataclass
class Request:
    path: str
    headers: object
    body: dict
    time: float = field(default_factory=time.monotonic)

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body.get("messages", []))

    @property
    def kind(self):
        """Which prompt this is: "statements", "verdicts", "compact", "embedding" and so on."""
        return read_prompt(self.prompt)[0] if "messages" in self.body else "embedding"

    @property
    def right_reply(self):
        return reply_to(self.prompt)


def completion(request, texts, finish_reason="stop", **message):
    """A chat response with these texts, cut at the request's limit as a real server would."""
    limit = request.body.get("max_tokens") or request.body.get("max_completion_tokens") or 10**6
    choices = [
        {
            "index": index,
            "message": {"role": "assistant", "content": text[: 4 * limit], **message},
            "finish_reason": "length" if len(text) > 4 * limit else finish_reason,
        }
        for index, text in enumerate(texts)
    ]
    read = len(request.prompt) // 4
    written = sum(len(choice["message"]["content"]) for choice in choices) // 4
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    about = {"id": "stand-in", "object": "chat.completion", "model": request.body["model"]}
    return Response(200, about | {"created": 0, "choices": choices, "usage": usage})


def embeddings(vectors):
    data = [{"object": "embedding", "index": i, "embedding": v} for i, v in enumerate(vectors)]
    usage = {"prompt_tokens": 10 * len(data), "total_tokens": 10 * len(data)}
    return Response(200, {"object": "list", "model": "stand-in", "data": data, "usage": usage})


class StandIn:
    def __init__(self, delay=0.0, honours_n=True):
        self.delay = delay
        """Seconds that a chat reply takes."""
        self.honours_n = honours_n
        self.intercept = lambda request: None
        """Returns a Response, the reply's text or JSON, or None for the usual reply."""
        self.requests = []
        self.tokens = 0
        self.reply_characters = 0
        self.most_in_flight = 0
        self.port = 0
        self.in_flight = 0
        self._failure, self._failures_left = None, 0
        self._awake = threading.Event()
        self._awake.set()
        self._lock = threading.Lock()
        self._server = None

    def __enter__(self):
        self.come_back()
        return self

    def __exit__(self, *exception):
        self.go_away()

    @property
    def base_url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def chat_requests(self):
        return [request for request in self.requests if "messages" in request.body]

    def fail(self, status, times=math.inf, **details):
        """Answer the next requests with an error. `details` are those of `error`."""
        self._failure, self._failures_left = error(status, **details), times

    def hang(self):
        """Take requests and answer none, until `recover`."""
        self._awake.clear()

    def recover(self):
        self._failures_left = 0
        self._awake.set()

    def go_away(self):
        """Close the port and every connection, until `come_back`."""
        if self._server:
            self._server.stop()
            self._server = None
        self.recover()

    def come_back(self):
        if not self._server:
            self._server = _Server(self)
            self.port = self._server.server_address[1]

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            fails = self._failures_left > 0
            self._failures_left -= fails
        try:
            self._awake.wait()
            response = self._failure if fails else self._answer(request)
        finally:
            with self._lock:
                self.in_flight -= 1
        self._count(response)
        return response

    def _answer(self, request):
        reply = self.intercept(request)
        if isinstance(reply, Response):
            return reply
        if "messages" not in request.body:
            texts = request.body["input"]
            return embeddings(map(embedding, [texts] if isinstance(texts, str) else texts))
        reply = request.right_reply if reply is None else reply
        text = reply if isinstance(reply, str) else json.dumps(reply)
        samples = (request.body.get("n") or 1) if self.honours_n else 1
        time.sleep(max(request.time + self.delay - time.monotonic(), 0))
        return completion(request, [text] * samples)

    def _count(self, response):
        body = response.body if isinstance(response.body, dict) else {}
        texts = [choice["message"]["content"] or "" for choice in body.get("choices", [])]
        with self._lock:
            self.tokens += body.get("usage", {}).get("total_tokens", 0)
            self.reply_characters += sum(map(len, texts))


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, stand_in):
        super().__init__(("127.0.0.1", stand_in.port), _Handler)
        self.stand_in = stand_in
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        if len(data) < length:
            raise ConnectionResetError
        request = Request(self.path, self.headers, json.loads(data))
        response = self.server.stand_in.respond(request)
        body = response.body
        content = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
