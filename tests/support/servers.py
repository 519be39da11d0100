"""Real servers, on loopback."""

import os
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer

import httpx

_WEED_PARTS = ("master", "volume", "filer")


def _own_ports():
    """Below those that the system hands out, and apart from those of pytest's other workers."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(10_000 + worker, 32_000, int(os.getenv("PYTEST_XDIST_WORKER_COUNT", "1"))))
    random.SystemRandom().shuffle(ports)  # Another suite may be running too.
    return iter(ports)


_PORTS = _own_ports()


def free_port():
    """It stays free until its server has started, which may take a while."""
    for port in _PORTS:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("No port is free.")


def wait_until(condition, what, timeout=600):
    """Poll until `condition()` is true, and return its value. Polling takes a tenth of the time."""
    deadline = (asked_at := time.monotonic()) + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(min(max(9 * (time.monotonic() - asked_at), 0.1), 1))
        asked_at = time.monotonic()
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port=None, **options):
    """Run a program for the length of the block, which starts once it listens on `port`."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        try:
            if port:
                wait_until(lambda: is_listening(port) or process.poll() is not None, command[0])
            assert process.poll() is None, f"{command[0]} did not start"
            yield process
        except BaseException:
            log.seek(0)
            print(log.read()[-5000:])
            raise
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


@contextmanager
def serving_http(handler, port=0):
    """Serve a request handler from threads of this process, and yield its URL."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, request, client_address):
            if not isinstance(sys.exception(), ConnectionError):  # Clients get killed on purpose.
                super().handle_error(request, client_address)

    with Server(("127.0.0.1", port), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def relay(port, listen_on=0):
    """Passes connections on to a port, until the block ends and cuts them all."""
    listener, sockets = socket.create_server(("127.0.0.1", listen_on)), []

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                sockets.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    def cut():
        for one in (listener, *sockets):
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield listener.getsockname()[1], cut
    finally:
        cut()


def answers(url):
    try:
        return httpx.get(url, trust_env=False).status_code < 500
    except httpx.HTTPError:
        return False


@contextmanager
def moto_server(port):
    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def seaweedfs_server(folder, port):
    """SeaweedFS's S3 server, which checks signatures against the keys in the environment."""
    ports = [f"-{part}.port{kind}={free_port()}" for part in _WEED_PARTS for kind in ("", ".grpc")]
    command = [
        *("weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", *ports),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"),
        *("-volume.max=1000", "-volume.preStopSeconds=0", "-s3"),
        *(f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"),
    ]
    # Each fault schedule has its own bucket, and by default a bucket takes seven volumes.
    env = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with running(command, port, env=env) as process:
        yield f"http://127.0.0.1:{port}"
        process.kill()  # A polite stop takes many seconds.


@contextmanager
def prefect_server(home):
    """Yields the variables that point a process at a new Prefect server."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    variables = {"PREFECT_HOME": str(home), "PREFECT_API_URL": url}
    command = [sys.executable, "-m", "prefect", "server", "start", "--no-ui", "--port", port]
    with running([*command, "--host", "127.0.0.1"], port, env=os.environ | variables):
        wait_until(lambda: answers(f"{url}/health"), "Prefect")
        yield variables
