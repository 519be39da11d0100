"""What the server answers, and to whom."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from hmac import compare_digest
from ipaddress import ip_address

import orjson
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import SecretStr
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from ragvigil import errors
from ragvigil.dashboard import files
from ragvigil.dashboard.exposition import exposition
from ragvigil.dashboard.page import as_served
from ragvigil.dashboard.queries import Queries
from ragvigil.settings.sections import DashboardSettings

Handler = Callable[[Request], Response]

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def application(
    settings: DashboardSettings,
    output: str,
    queries: Queries,
    problem: Callable[[], str | None],
    *,
    on_loopback: bool,
) -> Starlette:
    def page(request: Request) -> Response:
        if html := files.read(output, files.PAGE):
            queries.refresh_index()
            return HTMLResponse(as_served(html))
        waiting = "The dashboard appears here when the first run has finished.\n"
        return PlainTextResponse(waiting, headers={"Refresh": "10"})

    def metrics(request: Request) -> Response:
        samples = orjson.loads(files.read(output, files.GAUGES) or b"[]")
        return Response(exposition(samples), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def health(request: Request) -> Response:
        text = problem()
        return PlainTextResponse(f"{text or 'ok'}\n", 503 if text else 200)

    def guarded(path: str, answer: Handler) -> Route:
        def endpoint(request: Request) -> Response:
            response = _refusal(request, settings, on_loopback) or _or_error(answer, request)
            response.headers.update(_HEADERS)
            return response

        return Route(path, endpoint)

    routes = [Route("/healthz", health), guarded("/metrics", metrics)]
    if settings.page:
        routes += [guarded("/", page), guarded(f"/{files.PAGE}", page)]
        routes += [
            guarded(f"/api/{query.__name__}", _as_json(query))
            for query in (queries.search, queries.trace, queries.why)
        ]
    return Starlette(routes=routes)


def _as_json(query: Callable[[Mapping[str, str]], object]) -> Handler:
    def answer(request: Request) -> Response:
        # Another site's page could not read the reply, but it could time it, and so probe the text.
        if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            return PlainTextResponse("Only the dashboard may ask this.\n", 403)
        return Response(orjson.dumps(query(request.query_params)), media_type="application/json")

    return answer


def _or_error(answer: Handler, request: Request) -> Response:
    try:
        return errors.guarded(answer)(request)
    except errors.RagvigilError as error:
        is_users = isinstance(error, errors.UsageError) and "/api/" in request.url.path
        return PlainTextResponse(f"{error}\n", 400 if is_users else 503)


def _refusal(request: Request, settings: DashboardSettings, on_loopback: bool) -> Response | None:
    if settings.password and not _has_password(request, settings.password):
        challenge = {"WWW-Authenticate": 'Basic realm="ragvigil", charset="UTF-8"'}
        return PlainTextResponse("Give the dashboard's password.\n", 401, challenge)
    # A web site can point its own name at loopback (DNS rebinding), but the Host header tells.
    if on_loopback and not settings.password and not _asks_for_loopback(request, settings.host):
        return PlainTextResponse("Open this at localhost, or set `dashboard.password`.\n", 403)
    return None


def _has_password(request: Request, password: SecretStr) -> bool:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        given = b64decode(encoded, validate=True).partition(b":")[2]
    except ValueError:
        return False
    return scheme.lower() == "basic" and compare_digest(given, password.get_secret_value().encode())


def _asks_for_loopback(request: Request, own_name: str) -> bool:
    host = request.headers.get("Host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name in {"localhost", own_name.lower()}
