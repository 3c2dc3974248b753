"""The one HTTP port: metrics, health and the web page, on a thread of their own."""

import asyncio
import logging
import os
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from edge.config.site import HttpSettings
from edge.errors import RadarEdgeError

MAX_CONNECTIONS = 128
_FIRST_REQUEST_S = 5.0
_STALLED_CLIENT_MS = 30_000


class Listener(socket.socket):
    """Closes connections that send no request. Uvicorn would keep them, and count them against its limit."""

    def __init__(self, fileno: int) -> None:
        super().__init__(fileno=fileno)
        self._unused: dict[tuple[str, int], socket.socket] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        connection, peer = super().accept()
        self._unused[peer[:2]] = connection
        asyncio.get_running_loop().call_later(_FIRST_REQUEST_S, self._close_if_unused, peer[:2], connection)
        return connection, peer

    def note_request(self, peer: tuple[str, int]) -> None:
        self._unused.pop(peer, None)

    def _close_if_unused(self, peer: tuple[str, int], connection: socket.socket) -> None:
        if self._unused.get(peer) is connection:
            with suppress(OSError):  # the client has closed it already
                self._unused.pop(peer).shutdown(socket.SHUT_RDWR)


def build_app(
    registry: CollectorRegistry,
    is_alive: Callable[[], bool],
    is_ready: Callable[[], bool],
    routes: Sequence[BaseRoute],
) -> Starlette:
    async def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    def probe(path: str, check: Callable[[], bool]) -> Route:
        async def answer(_: Request) -> Response:
            return PlainTextResponse("ok\n") if check() else PlainTextResponse("not counting\n", 503)

        return Route(path, answer)

    return Starlette(
        routes=[Route("/metrics", metrics), probe("/healthz", is_alive), probe("/readyz", is_ready), *routes]
    )


def listen(settings: HttpSettings) -> Listener:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise RadarEdgeError(
            f"Cannot serve HTTP on {settings.host} port {settings.port}: {cause}. "
            "Stop what is using it, or choose another port."
        ) from error
    if sys.platform == "linux":  # a browser that stops reading must not hold its connection for ever
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_CLIENT_MS)
    return Listener(listener.detach())


def check_tls(settings: HttpSettings) -> None:
    if not settings.tls_certificate:
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
            settings.tls_certificate, settings.tls_key, ""
        )
    except OSError as error:
        raise RadarEdgeError(
            f"{settings.tls_certificate} and {settings.tls_key} do not load as a TLS certificate and its key "
            f"({error}). Give two PEM files without a password."
        ) from error


@contextmanager
def serving_http(app: ASGIApp, listener: Listener, settings: HttpSettings) -> Iterator[None]:
    async def noting_requests(scope: Scope, receive: Receive, send: Send) -> None:
        listener.note_request(scope["client"])
        await app(scope, receive, send)

    def serve() -> None:
        # Other event loops accept connections without calling the listener's `accept`.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(server.serve([listener]))

    config = uvicorn.Config(
        noting_requests,
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=1,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )
    check_tls(settings)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=serve, name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        logging.getLogger("uvicorn.error").setLevel(logging.CRITICAL)  # cutting off a slow client is no fault
        server.should_exit = True
        thread.join(3)
