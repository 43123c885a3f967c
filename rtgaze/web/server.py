"""The server behind rtgaze's pages. They show faces and take commands, so every request is checked first.

A page lives at `http://127.0.0.1:PORT/TOKEN/`, and refers to everything by relative addresses. The token is part of
the path and not a cookie, because a browser sends a cookie to every port of the machine.
"""

import errno
import os
import secrets
import socket
import webbrowser
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rtgaze.core.errors import RtgazeError

STATIC = Path(__file__).with_name("static")
# Windows's registry can give scripts a type that browsers refuse to run, so the types are not guessed.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; object-src 'none'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(routes: Sequence[BaseRoute], page: str | None = None) -> Starlette:
    """Return an application of `routes` that answers an `RtgazeError` with status 400 and `{"error": message}`.

    Args:
        routes: The application's own routes.
        page: The name of a file in `static/` to serve at `/`. The other files there are then served at `/static/NAME`.
    """
    files = {path.name: path for path in STATIC.iterdir() if path.suffix in MEDIA_TYPES}

    def static(request: Request) -> Response:
        path = files.get(request.path_params.get("name", page or ""))
        return FileResponse(path, media_type=MEDIA_TYPES[path.suffix]) if path else refusal("No such file.", 404)

    pages = [Route("/", static), Route("/static/{name}", static)] if page else []
    return Starlette(routes=[*routes, *pages], exception_handlers={RtgazeError: lambda _, e: refusal(str(e), 400)})


def refusal(message: str, status: int, headers: Mapping[str, str] | None = None) -> Response:
    """Return the response for a request that failed."""
    return JSONResponse({"error": message}, status, headers)


class Guard:
    """Passes a request to an application only if it has the token and comes from this machine's own page.

    Attributes:
        address: The application's address, which ends with the token and a slash.
        single_use_address: An address that redirects to `address` once. A browser is started with this one, because
            other users of the machine can read a program's command line.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._token, ticket = secrets.token_hex(16), secrets.token_hex(16)
        self._ticket: str | None = ticket
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._app = Mount(f"/{self._token}", app)
        self.address = f"http://127.0.0.1:{port}/{self._token}/"
        self.single_use_address = f"http://127.0.0.1:{port}/{ticket}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await self._choose(scope)(scope, receive, send_with_headers)

    def _choose(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host")
        if host not in self._hosts:  # a web site can point its own name at 127.0.0.1
            return refusal("Use the address that rtgaze printed, which begins with http://127.0.0.1.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal("Requests from other web pages are refused.", 403)
        given, slash, _ = scope["path"][1:].partition("/")
        if self._ticket and secrets.compare_digest(given.encode(), self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(self.address)
        if not secrets.compare_digest(given.encode(), self._token.encode()):
            return refusal("The token is missing or out of date. Use the whole address that rtgaze printed.", 403)
        return self._app if slash else RedirectResponse(self.address)


def listen(port: int = 0, host: str = "127.0.0.1") -> socket.socket:
    """Return a listening socket. Port 0 asks for any free port.

    Raises:
        RtgazeError: If the port or the host cannot be used.
    """
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise RtgazeError(f"{host} is no address of this machine. Give one that is as `host=`.") from error
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "ports go up to 65535"
        raise RtgazeError(f"Port {port} cannot be used ({cause}). Give another as `port=`.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a small reply can wait 40 ms
    return listener


@contextmanager
def running(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    """Serve `app`, with no guard, on a thread until the block ends. Clients' addresses are not logged."""
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), name="web", daemon=True)
    with listener:
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serve(app: ASGIApp, port: int = 0, browser: bool = False) -> Iterator[str]:
    """Serve `app` to this machine only, behind a new random token, until the block ends.

    Args:
        app: What to serve, usually from `application`.
        port: The port, or 0 for any free one.
        browser: Whether to open the address in the user's browser.

    Yields:
        The address, which ends with the token and a slash.

    Raises:
        RtgazeError: If the port cannot be used.
    """
    listener = listen(port)
    guard = Guard(app, listener.getsockname()[1])
    with running(guard, listener):
        if browser:  # on a thread, because some browsers return only when they are closed
            Thread(target=webbrowser.open, args=(guard.single_use_address,), daemon=True).start()
        yield guard.address
