"""Trace and span ids, which must match however a file spells them."""

import base64
import re
from functools import lru_cache
from typing import Any

from ragvigil.sources.limits import BadContent
from ragvigil.sources.values.plain import label

_HEX = re.compile(r"(?:0x)?([0-9a-fA-F]{32}|[0-9a-fA-F]{16})")
_BASE64 = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)


def required(value: Any) -> str:
    found = value if type(value) is str else label(value)
    if not found:
        raise BadContent("The span has no id, or no trace id. Export those fields too.")
    return found


@lru_cache(maxsize=1024)
def hex_id(value: Any) -> str | None:
    """An OpenTelemetry id in lower-case hex. All zeros is no id, and any other kind is kept."""
    if type(value) is str and (found := _HEX.fullmatch(value)):
        return found[1].lower() if found[1].strip("0") else None
    text = label(value)
    if text and _BASE64.fullmatch(text):
        return hex_id(base64.urlsafe_b64decode(text).hex())
    return text
