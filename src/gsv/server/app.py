"""The HTTP server: /health and /ws."""

import asyncio
import errno
import socket
import ssl

from aiohttp import web

from gsv import __version__
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits.sockets import ClientSocket, SocketLimits
from gsv.protocol.errors import Forbidden, Unavailable
from gsv.server import origins
from gsv.server.handshakes import TlsServer
from gsv.server.socket.connection import Connection
from gsv.server.socket.router import Router
from gsv.server.socket.websocket import Socket

WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Stopping:
    """Published so that routes end their long-lived connections, for which the server would otherwise wait."""


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        cause = "the port is already in use by another program" if error.errno == errno.EADDRINUSE else error.strerror
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {cause}. Choose another address with GSV_LISTEN,"
            " or with `gsv config --local set listen HOST:PORT`."
        ) from error


class Server:
    def __init__(self, kernel: Kernel, listener: socket.socket, routes: list[web.AbstractRouteDef]) -> None:
        self._kernel, self._listener = kernel, listener
        self._router = kernel.provide(Router(kernel.events))
        self._open: set[Connection] = set()
        self._tls: ssl.SSLContext | None = None
        if kernel.home.read_settings().tls == "on":
            from gsv.server.tls import context_and_pin  # late: cryptography is slow to import

            self._tls, self._pin = context_and_pin(kernel.home.certificate)
        app = web.Application()
        app.add_routes([web.get("/health", self._health), web.get("/ws", self._websocket), *routes])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    @property
    def url(self) -> str:
        host, port = self._listener.getsockname()[:2]
        host = WILDCARDS.get(host, host)
        place = f"{f'[{host}]' if ':' in host else host}:{port}/ws"
        return f"wss://{place}#sha256={self._pin}" if self._tls else f"ws://{place}"

    async def start(self) -> None:
        await self._runner.setup()
        limits, new_handler = SocketLimits(), self._runner.server
        assert new_handler is not None

        def new_client_socket() -> ClientSocket:
            return ClientSocket(limits, new_handler())

        self._accepting: TlsServer | asyncio.Server
        if self._tls:
            self._accepting = TlsServer(self._listener, self._tls, new_client_socket)
        else:
            self._accepting = await asyncio.get_running_loop().create_server(
                new_client_socket, sock=self._listener, backlog=1024
            )

    async def stop(self) -> None:
        self._kernel.events.publish(Stopping())
        for connection in self._open:
            connection.end()
        self._accepting.close()
        await self._runner.cleanup()

    async def _health(self, request: web.Request) -> web.Response:
        if self._kernel.is_cut_off:
            return web.json_response({"status": "cut off from PostgreSQL", "version": __version__}, status=503)
        return web.json_response({"status": "ok", "version": __version__})

    async def _websocket(self, request: web.Request) -> web.StreamResponse:
        # A page on another site could otherwise use a visitor's browser to guess passwords on their network.
        # Other clients send no Origin, and may know the kernel by any name.
        if "Origin" in request.headers:
            try:
                await origins.require_own_page(self._kernel, request)
            except Forbidden as error:
                raise web.HTTPForbidden(text=error.message) from error
        websocket = Socket()
        await websocket.prepare(request)
        if request.transport is None:  # the client has gone already
            return websocket
        connection = Connection(self._kernel, websocket, ClientSocket.of(request), self._router.add)
        self._open.add(connection)
        try:
            await connection.serve()
        finally:
            self._open.remove(connection)
            self._router.remove(connection)
        return websocket
