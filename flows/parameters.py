"""From a flow's parameters to its settings.

Prefect stores parameters, and anyone who can start a run of a deployment can set them. So none may
bring in a secret, a host or an import path, whether directly or by naming a file.
"""

import os
from pathlib import Path
from typing import Any

from prefect import get_client
from prefect.context import FlowRunContext

from ragvigil.catalogue import describe_path
from ragvigil.errors import UsageError
from ragvigil.settings import Settings, load_settings
from ragvigil.settings.loading import CONFIG_VARIABLE
from ragvigil.settings.places import source_of
from ragvigil.store.files import cloud_of


def settings_for(config: str | None, metrics: list[str] | None, **parameters: Any) -> Settings:
    """A parameter may name a metric that the settings import, but may not import one."""
    if not all(name.isidentifier() for name in metrics or ()):
        raise UsageError(
            "The parameter `metrics` takes names only. Put an import path in the settings file."
        )
    if deployed := _deployed_parameters():
        config = _trusted_config(config, deployed)
        _check_source(parameters.get("source"), config, deployed)
    if metrics:
        listed = load_settings(config, **parameters).metrics or ()
        imported = {describe_path(entry).name: entry for entry in listed if ":" in entry}
        metrics = [imported.get(name, name) for name in metrics]
    return load_settings(config, metrics=metrics, **parameters)


def _deployed_parameters() -> list[dict[str, Any]]:
    """Those of the run's deployment, then of its schedules. A direct call has none."""
    context = FlowRunContext.get()
    if not (context and context.flow_run and context.flow_run.deployment_id):
        return []
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment(context.flow_run.deployment_id)
    return [deployment.parameters, *(each.parameters or {} for each in deployment.schedules)]


def _trusted_config(config: str | None, deployed: list[dict[str, Any]]) -> str | None:
    trusted = [*(each.get("config") for each in deployed), os.environ.get(CONFIG_VARIABLE)]
    if config and config not in trusted:
        raise UsageError(
            "A run of a deployment cannot choose `config`. Set it in the deployment's parameters, "
            f"or as the worker's {CONFIG_VARIABLE}."
        )
    return config or trusted[0]


def _check_source(source: str | None, config: str | None, deployed: list[dict[str, Any]]) -> None:
    """A file of keys would be read as bad records, and quarantine stores those as they are."""
    if not source or any(source == each.get("source") for each in deployed):
        return
    usual = load_settings(config, source=deployed[0].get("source"))
    chosen = source_of(load_settings(config, source=source))
    if usual.source and not cloud_of(chosen) and not Path(chosen).is_relative_to(source_of(usual)):
        raise UsageError(
            "A run of a deployment reads no files on its machine outside the usual `source`. "
            "Make a deployment with this `source`, or use `ragvigil run`."
        )
