"""Serves the workbench to this user's browser, and to no one else."""

import secrets
import socket
from collections.abc import Callable

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from motivic.errors import MotivicError
from motivic.workbench.routes import Workbench

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def serve(workbench: Workbench, port: int, on_ready: Callable[[str], None]) -> None:
    """Listen on loopback until interrupted.

    Args:
        workbench: What to serve.
        port: 0 for any free one.
        on_ready: Gets the address of the list of pieces, which holds a new secret.
    """
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise MotivicError(f"cannot listen on port {port}: choose another, or leave --port out") from error
    with listener:
        # Not in a cookie, which a browser would also send to every other port of this machine.
        port, secret = listener.getsockname()[1], secrets.token_urlsafe(24)
        app = _guarded(workbench.app(f"/{secret}"), secret, port)
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_level="error",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        on_ready(f"http://{LOOPBACK}:{port}/{secret}/")
        uvicorn.Server(config).run([listener])


def _guarded(app: ASGIApp, secret: str, port: int) -> ASGIApp:
    """Refuses a request without the secret, one for another host's name, and one from another site's page."""
    hosts = [name + f":{port}" * (port != 80) for name in (LOOPBACK, "localhost")]

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, given = Headers(scope=scope), [*scope["raw_path"].split(b"/"), b""][1]
        is_ours = (host := headers.get("host")) in hosts and headers.get("origin") in (None, f"http://{host}")
        refusal = PlainTextResponse("Use the address that `motivic open` printed.", 403)
        is_allowed = is_ours and secrets.compare_digest(given, secret.encode())
        await (app if is_allowed else refusal)(scope, receive, with_headers)

    return guard
