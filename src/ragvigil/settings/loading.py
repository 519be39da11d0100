"""Settings from flags, then RAGVIGIL_* variables, then the file."""

import os
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ragvigil.errors import UsageError
from ragvigil.settings.root import Settings
from ragvigil.settings.secrets import with_blocks_loaded

DEFAULT_FILE = Path("ragvigil.toml")
ENV_PREFIX = "RAGVIGIL_"
CONFIG_VARIABLE = "RAGVIGIL_CONFIG"


def load_settings(config: str | Path | None = None, **overrides: Any) -> Settings:
    """Read the settings. An override of None is a flag that was not given."""
    given = {key: value for key, value in overrides.items() if value is not None}
    in_file = _read_file(config or os.environ.get(CONFIG_VARIABLE) or None)
    values = _merged(_merged(in_file, _read_environment()), given)
    try:
        return Settings.model_validate(with_blocks_loaded(values, Settings))
    except ValidationError as error:
        raise UsageError(" ".join(map(_explain, error.errors()))) from None


def _merged(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merged(base.get(key), value) for key, value in override.items()}


def _read_file(config: str | Path | None) -> dict[str, Any]:
    if config is None and not DEFAULT_FILE.exists():
        return {}
    path = Path(config or DEFAULT_FILE)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}. Fix it.") from None


def _read_environment() -> dict[str, Any]:
    variables = [name for name in os.environ if name.upper().startswith(ENV_PREFIX)]
    if not variables:
        return {}
    known = [ENV_PREFIX + key.upper().replace(".", "__") for key in keys_of(Settings)]
    for name in variables:
        # Other empty variables count as unset, but this one would leave the page open.
        if name.upper() == f"{ENV_PREFIX}DASHBOARD__PASSWORD" and not os.environ[name]:
            raise UsageError(f"{name} is empty. Give it 8 characters or more, or unset it.")
        # Kubernetes sets RAGVIGIL_DASHBOARD_PORT and the like for a service of that name.
        if name.endswith("_PORT") and os.environ[name].startswith("tcp://"):
            continue
        # Only near misses, since it sets others too.
        is_unknown = name.upper().split("__")[0] not in known
        if is_unknown and (nearest := get_close_matches(name.upper(), known, n=1, cutoff=0.9)):
            raise UsageError(f"Unknown variable {name}. Did you mean {nearest[0]}?")

    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    class Variables(Settings, BaseSettings):  # type: ignore[misc]
        pass

    try:
        return EnvSettingsSource(
            Variables, env_prefix=ENV_PREFIX, env_nested_delimiter="__", env_ignore_empty=True
        )()
    except SettingsError as error:
        raise UsageError(
            f'A {ENV_PREFIX}* variable is wrong: {error}. Write a list as JSON: ["a", "b"].'
        ) from None


def _explain(error: ErrorDetails) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        return f"Unknown setting {key}. {_suggest(key)}"
    problem = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"Setting {key}: {problem}." if key else f"{problem}."


def _suggest(key: str) -> str:
    known = list(keys_of(Settings))
    misplaced = [name for name in known if name.split(".")[-1] == key.split(".")[-1]]
    nearest = misplaced or get_close_matches(key, known, n=1, cutoff=0.4)
    return f"Did you mean {nearest[0]}?" if nearest else "See docs/settings.md for the keys."


def keys_of(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + name
        for inner in _sections_in(field.annotation):
            yield from keys_of(inner, f"{prefix}{name}.")


def _sections_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
