"""Starting and stopping the HTTP server for the page and `/metrics`."""

import errno
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from ipaddress import ip_address

from ragvigil.errors import UsageError
from ragvigil.settings.root import Settings
from ragvigil.settings.sections import DashboardSettings

_SECONDS_TO_FINISH = 5


@contextmanager
def serving(
    settings: Settings, output: str, problem: Callable[[], str | None] = lambda: None
) -> Iterator[str]:
    """Serve the page, `/metrics` and `/healthz` in the background. Yields the page's URL.

    `/healthz` fails while `problem` returns a message.
    """
    import uvicorn

    from ragvigil.dashboard.queries import Queries
    from ragvigil.dashboard.routes import application

    with _bound(settings.dashboard) as listener, closing(Queries(settings, output)) as queries:
        address, port = listener.getsockname()[:2]
        on_loopback = ip_address(address).is_loopback
        config = uvicorn.Config(
            application(settings.dashboard, output, queries, problem, on_loopback=on_loopback),
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            host = settings.dashboard.host
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            server.should_exit = True
            thread.join()


def _bound(settings: DashboardSettings) -> socket.socket:
    """A listening socket, so that requests made before the server starts wait for it."""
    host, port = settings.host, settings.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = str(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4][0])
        if settings.page and not settings.password and not ip_address(address).is_loopback:
            raise UsageError(
                f"The dashboard shows conversations, so serving it on {host} needs a password. Set "
                "RAGVIGIL_DASHBOARD__PASSWORD, or `dashboard.page = false` for /metrics alone."
            )
        return socket.create_server((address, port), family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UsageError(
                f"Port {port} on {host} is in use. Stop what uses it, or set `dashboard.port`."
            ) from None
        raise UsageError(
            f"Cannot listen on {host}:{port} ({error}). Check `dashboard.host` and its `port`."
        ) from None
