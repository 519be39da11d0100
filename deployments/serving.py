"""Serving the deployments of prefect.yaml from this process, with no worker."""

import asyncio
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import httpx
import yaml
from prefect import Flow
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.deployments import arun_deployment
from prefect.runner import Runner
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.importtools import import_object

from ragvigil.errors import RunError, UsageError

_SERVER_START_SECONDS = 180


def serve_deployments(parameters: dict[str, Any], schedule: str, prefix: str) -> None:
    """Run the scheduled deployment now, and then serve all three until interrupted."""
    asyncio.run(_serve(parameters, schedule, prefix))


async def _serve(parameters: dict[str, Any], schedule: str, prefix: str) -> None:
    runner = Runner(name="ragvigil")
    specs = yaml.safe_load((files("ragvigil.deployments") / "prefect.yaml").read_text())
    for spec in specs["deployments"]:
        flow: Flow[..., Any] = import_object(spec["entrypoint"])
        limit = spec.get("concurrency_limit")
        deployment = await flow.ato_deployment(
            name=prefix + spec["name"],
            description=spec["description"],
            parameters=spec.get("parameters", {}) | parameters,
            cron=schedule if "schedules" in spec else None,
            concurrency_limit=ConcurrencyLimitConfig(**limit) if limit else None,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment_id = await runner.aadd_deployment(deployment)
        if "schedules" in spec:
            await arun_deployment(deployment_id, timeout=0)
    await runner.start()


@contextmanager
def prefect_server(port: int) -> Iterator[str]:
    """The URL of the Prefect API that is set, or else of one that is started on loopback."""
    if url := get_current_settings().api.url:
        yield url
        return
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            raise UsageError(
                f"Port {port} is in use. Set PREFECT_API_URL to use a Prefect server that runs "
                "there, or give --prefect-port."
            )
    url = f"http://127.0.0.1:{port}/api"
    command = ["-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        [sys.executable, *command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as server:
        try:
            _wait_for(url, server)
            with temporary_settings({PREFECT_API_URL: url}):
                yield url
        finally:
            server.terminate()


def _wait_for(url: str, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _SERVER_START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(f"{url}/health", trust_env=False).raise_for_status()
            return
        except httpx.HTTPError:
            time.sleep(0.2)
    raise RunError("The Prefect server did not start. `prefect server start` shows why.")
