"""Emulators of Google Cloud Storage and Azure, on loopback."""

import base64
import json
import re
import sys
import threading
from contextlib import contextmanager
from datetime import datetime
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, quote, unquote, urlsplit
from xml.sax.saxutils import escape

import httpx

from tests.support.servers import free_port, running, serving_http

AZURE_ACCOUNT, AZURE_KEY = "acme", base64.b64encode(b"test-key-MARKER").decode()


@contextmanager
def azurite(environment):
    """Yields the URL of its account."""
    port = free_port()
    command = [
        *("azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port, "--silent"),
        *("--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"),
    ]
    accounts = {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    with running(command, port, env=environment | accounts):
        yield f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}"


@contextmanager
def gcs_emulator(folder):
    port = free_port()
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "-M", "-q"]
    with running([*command, "-H", "127.0.0.1", "--port", port], port, cwd=folder):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def completing_gcs(emulator):
    """Adds what the emulator lacks: conditional writes, and the XML API that deltalake speaks."""
    one_at_a_time = threading.Lock()
    upstream = httpx.Client(base_url=emulator, trust_env=False, timeout=60)

    def described(bucket, name):
        return upstream.get(f"/storage/v1/b/{bucket}/o/{quote(name, safe='')}")

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = urlsplit(self.path)
            self.query = {key: values[0] for key, values in parse_qs(url.query).items()}
            bucket, _, name = unquote(url.path[1:]).partition("/")
            with one_at_a_time:
                if bucket in ("storage", "upload", "download", "batch"):
                    status, headers, body = self.json_api(name)
                else:
                    status, headers, body = self.object(bucket, name) if name else self.list(bucket)
            self.send_response(status)
            for header in ({"Content-Length": len(body)} | headers).items():
                self.send_header(*header)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def json_api(self, path):
            if self.query.get("ifGenerationMatch") == "0":
                name = json.loads(re.search(rb"\{.*\}", self.body)[0])["name"]
                if described(path.split("/")[3], name).is_success:
                    return 412, {}, b'{"error": {"code": 412, "message": "Precondition Failed"}}'
            return self.forward()

        def forward(self):
            reply = upstream.request(
                self.command, self.path, content=self.body, headers=dict(self.headers)
            )
            kept = ("content-type", "content-range")
            headers = {name: reply.headers[name] for name in kept if name in reply.headers}
            return reply.status_code, headers, reply.content

        def object(self, bucket, name):
            found = described(bucket, name)
            if self.command == "PUT":
                if self.headers.get("x-goog-if-generation-match") == "0" and found.is_success:
                    return 412, {}, b""
                upload = f"/upload/storage/v1/b/{bucket}/o"
                found = upstream.post(
                    upload, params={"uploadType": "media", "name": name}, content=self.body
                )
            if not found.is_success:
                return found.status_code, {}, b""
            if self.command == "DELETE":
                return upstream.delete(found.url).status_code, {}, b""
            about = found.json()
            time = format_datetime(datetime.fromisoformat(about["updated"]), usegmt=True)
            headers = {"ETag": about["generation"], "Last-Modified": time}
            if self.command == "GET":
                status, more, body = self.forward()
                return status, headers | more, body
            size = about["size"] if self.command == "HEAD" else 0
            return 200, headers | {"Content-Length": size}, b""

        def list(self, bucket):
            wanted = {key: self.query[key] for key in ("prefix", "delimiter") if key in self.query}
            found = upstream.get(f"/storage/v1/b/{bucket}/o", params=wanted).json()
            entries = [
                f"<Contents><Key>{escape(item['name'])}</Key><Size>{item['size']}</Size>"
                f"<LastModified>{item['updated']}</LastModified></Contents>"
                for item in sorted(found["items"], key=lambda item: item["name"])
                if item["name"] > self.query.get("start-after", "")
            ]
            entries += [
                f"<CommonPrefixes><Prefix>{escape(prefix)}</Prefix></CommonPrefixes>"
                for prefix in found["prefixes"]
            ]
            return 200, {}, f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

        def log_message(self, *args):
            pass

    with upstream, serving_http(Handler) as url:
        yield url
