"""The Prefect server: the one that is set, or one that ragvigil starts on loopback."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any, Self

import httpx
from prefect import get_client
from prefect.settings import (
    PREFECT_API_URL,
    PREFECT_CLIENT_MAX_RETRIES,
    get_current_settings,
    temporary_settings,
)

from ragvigil.errors import RunError, UsageError

_SLOW_TO_IMPORT = ("ragvigil.validation.suite", "ragvigil.metrics.running")
_SECONDS_TO_START = 600
_SECONDS_TO_STOP = 30
_SECONDS_TO_ANSWER = 10


def start_temporary_server() -> None:
    """Prefect starts one for a flow if none is set. The run's slow imports fit in that time."""
    settings = get_current_settings()
    if settings.api.url or not settings.server.ephemeral.enabled:
        return
    # Imported here, not in the thread: two threads that import one library can see half of it.
    from prefect.server.api.server import SubprocessASGIServer

    with ThreadPoolExecutor(1) as thread:
        starting = thread.submit(SubprocessASGIServer().start)
        for module in _SLOW_TO_IMPORT:
            import_module(module)
        starting.result()


class PrefectServer:
    """The server at PREFECT_API_URL, or else one of our own on `port`."""

    def __init__(self, port: int) -> None:
        given = get_current_settings().api.url
        self.url = given or f"http://127.0.0.1:{port}/api"
        self._own_port = None if given else port
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0

    def __enter__(self) -> Self:
        if self._own_port:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self._own_port)) == 0:
                    raise UsageError(
                        f"Port {self._own_port} is in use. Set PREFECT_API_URL to use a Prefect "
                        "server that runs there, or give --prefect-port."
                    )
            self._start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            stop(self._process)

    @property
    def has_exited(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def answers(self) -> bool:
        """Asked through Prefect's client, which knows the server's key and certificate."""
        at_once: dict[Any, Any] = {PREFECT_API_URL: self.url, PREFECT_CLIENT_MAX_RETRIES: 0}
        options = {"timeout": _SECONDS_TO_ANSWER}
        try:
            with temporary_settings(at_once), get_client(options, sync_client=True) as client:
                return client.api_healthcheck() is None
        except (httpx.HTTPError, RuntimeError):
            return False

    def wait_until_it_answers(self) -> None:
        while not self.answers():
            if not self._own_port:
                raise RunError(
                    "The Prefect server did not answer. Start it, or fix PREFECT_API_URL."
                )
            if not self._is_starting():
                raise RunError(
                    "The Prefect server did not start. `prefect server start` shows why."
                )
            time.sleep(1)

    def restart_if_ours(self) -> None:
        if self._process and not self._is_starting():
            self._process.kill()
            self._process.wait()
            self._start()

    def _is_starting(self) -> bool:
        return not self.has_exited and time.monotonic() < self._started_at + _SECONDS_TO_START

    def _start(self) -> None:
        settings = get_current_settings()
        # Prefect unpacks its UI into site-packages by default, which may be read-only.
        folder = settings.server.ui.static_directory or str(settings.home / "ui")
        command = ["prefect", "server", "start", "--host=127.0.0.1", f"--port={self._own_port}"]
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, "-m", *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"PREFECT_UI_STATIC_DIRECTORY": folder},
        )


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
