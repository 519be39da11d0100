"""Where a command reads and writes, when the settings leave that open."""

import re
from pathlib import Path

from ragvigil.errors import UsageError
from ragvigil.settings.root import Settings
from ragvigil.trace import digest

DEFAULT_OUTPUTS = Path("ragvigil-output")
_LAST_SOURCE = DEFAULT_OUTPUTS / "last-source.txt"


def source_of(settings: Settings) -> str:
    if settings.source:
        return _absolute(settings.source)
    if not settings.output and _LAST_SOURCE.exists():
        return _LAST_SOURCE.read_text(encoding="utf-8")
    raise UsageError("No source is given. Name a file, folder, glob or bucket as `source`.")


def output_of(settings: Settings) -> str:
    if settings.output:
        return _absolute(settings.output)
    if not settings.source and not _LAST_SOURCE.exists():
        raise UsageError(
            "There is no output here yet. Use `ragvigil run SOURCE`, or give --output."
        )
    source = source_of(settings)
    last_part = source.split("*")[0].rstrip("/").rsplit("/", 1)[-1]
    name = re.findall(r"\w[\w-]*", last_part) or ["traces"]
    return _absolute(str(DEFAULT_OUTPUTS / f"{name[0][:40]}-{digest(source)[:8]}"))


def remember_default_output(settings: Settings) -> None:
    """Let later commands in this folder do without a source."""
    if not settings.output:
        source = source_of(settings)
        DEFAULT_OUTPUTS.mkdir(exist_ok=True)
        # The tables hold conversations, which must not be committed by accident.
        (DEFAULT_OUTPUTS / ".gitignore").write_text("*\n")
        _LAST_SOURCE.write_text(source, encoding="utf-8")


def _absolute(uri: str) -> str:
    return uri.rstrip("/") if "://" in uri else str(Path(uri).resolve())
