"""One HTML file that holds its data, styles and scripts, and may load nothing else."""

from base64 import b64encode
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

import orjson

from ragvigil.errors import UsageError

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("theme", "layout", "controls", "health", "trends", "tables", "answers", "causes")
_SCRIPTS = (
    *("dom", "format", "series", "selection", "charts"),
    *("health", "incidents", "trends", "segments", "operations", "filters"),
    *("cards", "lookup", "answers", "causes", "search", "main"),
)
_DATA_START = b'<script id="data" type="application/json">'


def render(content: dict[str, Any]) -> bytes:
    styles = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    scripts = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    charts = _chart_library()
    policy = (
        f"default-src 'none'; script-src {_hash(charts)} {_hash(scripts)}; "
        f"style-src {_hash(styles)}; img-src data:; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'"
    )
    # Without a "<", no text can close the element that holds it, or open a comment.
    data = orjson.dumps(content).replace(b"<", rb"\u003c").decode()
    html = Template(_asset("page.html")).substitute(
        policy=policy, styles=styles, data=data, charts=charts, scripts=scripts
    )
    return html.encode()


def as_served(html: bytes) -> bytes:
    """Let the page call its server. Its scripts check this policy to tell that they are served."""
    return html.replace(b"default-src 'none';", b"default-src 'none'; connect-src 'self';", 1)


def content_of(html: bytes) -> dict[str, Any]:
    """The content that `render` embedded in a page. Empty for any other file."""
    data = html.partition(_DATA_START)[2].partition(b"</script>")[0]
    try:
        return dict(orjson.loads(data))
    except orjson.JSONDecodeError:
        return {}


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _chart_library() -> str:
    """Chart.js, as the chartkick package ships it."""
    package = find_spec("chartkick")
    if package is None or package.origin is None:
        raise UsageError("The dashboard needs the chartkick package. Use `pip install chartkick`.")
    bundle = Path(package.origin).parent / "django/static/chartkick/Chart.bundle.js"
    return bundle.read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
