"""Secret settings: loading them from Prefect blocks, and removing them from a copy."""

import re
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, SecretStr

from ragvigil.errors import RunError, UsageError

M = TypeVar("M", bound=BaseModel)

# Prefect's own syntax, as in prefect.yaml.
_BLOCK = re.compile(r"\{\{\s*prefect\.blocks\.secret\.([a-z0-9-]+)\s*\}\}")


def with_blocks_loaded(values: dict[str, Any], section: type[BaseModel]) -> dict[str, Any]:
    """Only a secret setting may name a block: the others are recorded in `runs`."""
    loaded = dict(values)
    for name in values.keys() & section.model_fields.keys():
        value, kind = values[name], section.model_fields[name].annotation
        if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, BaseModel):
            loaded[name] = with_blocks_loaded(value, kind)
        elif _is_secret(kind):
            loaded[name] = list(map(_load, value)) if isinstance(value, list) else _load(value)
    return loaded


def _is_secret(annotation: object) -> bool:
    return annotation is SecretStr or any(map(_is_secret, get_args(annotation)))


def _load(value: Any) -> Any:
    if not (named := isinstance(value, str) and _BLOCK.fullmatch(value.strip())):
        return value
    name = named[1]
    import httpx
    from prefect.blocks.system import Secret

    try:
        block: Any = Secret.load(name, _sync=True)  # type: ignore[call-arg]
    except (httpx.HTTPError, RuntimeError):
        raise RunError(
            f"The Prefect server did not give the secret {name}. Start it, or fix PREFECT_API_URL."
        ) from None
    except ValueError:
        raise UsageError(
            f"Prefect has no Secret block named {name}. Create it, or check PREFECT_API_URL."
        ) from None
    return block.get()


def without_secrets(section: M) -> M:
    """A copy to send to another machine."""
    changes: dict[str, Any] = {}
    for name, value in section:
        if isinstance(value, SecretStr):
            changes[name] = None
        elif isinstance(value, list) and any(isinstance(item, SecretStr) for item in value):
            changes[name] = []
        elif isinstance(value, BaseModel) and (inner := without_secrets(value)) is not value:
            changes[name] = inner
    return section.model_copy(update=changes) if changes else section
