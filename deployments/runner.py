"""Prefect's runner for the deployments of prefect.yaml. `serve` starts it as a process."""

import asyncio
import json
import os
import signal
import sys
import threading
from contextlib import suppress
from importlib.resources import files
from typing import Any
from uuid import UUID

import yaml
from prefect import Flow, get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.deployments import arun_deployment
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.importtools import import_object


async def serve_deployments(parameters: dict[str, Any], schedule: str, prefix: str) -> None:
    """Run the scheduled deployment now, and then serve them all until interrupted."""
    runner = Runner(name="ragvigil")
    specs = yaml.safe_load((files("ragvigil.deployments") / "prefect.yaml").read_text())
    for spec in specs["deployments"]:
        flow: Flow[..., Any] = import_object(spec["entrypoint"])
        limit = spec.get("concurrency_limit")
        taken = {
            name: parameters[name] for name in parameters if name in flow.parameters.properties
        }
        deployment = await flow.ato_deployment(
            name=prefix + spec["name"],
            description=spec["description"],
            parameters=spec.get("parameters", {}) | taken,
            cron=schedule if "schedules" in spec else None,
            concurrency_limit=ConcurrencyLimitConfig(**limit) if limit else None,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment_id = await runner.aadd_deployment(deployment)
        if "schedules" in spec:
            await _free_concurrency_slot(deployment_id)
            await arun_deployment(deployment_id, timeout=0)
    await runner.start()


async def _free_concurrency_slot(deployment_id: UUID) -> None:
    """If a run and the server die together, Prefect holds its slot and cancels every later run.

    Should the slot's run still be alive, no harm is done: the ledger allows runs to overlap.
    """
    async with get_client() as client:
        if limit := (await client.read_deployment(deployment_id)).global_concurrency_limit:
            free = GlobalConcurrencyLimitUpdate(active_slots=0)
            await client.update_global_concurrency_limit(limit.name, free)


def _stop_with_parent() -> None:
    """The parent holds standard input open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with suppress(KeyboardInterrupt):
        asyncio.run(serve_deployments(**json.loads(sys.argv[1])))
