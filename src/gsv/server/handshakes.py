"""Accepts TLS connections. The event loop's own server would hold any number of unfinished handshakes."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

log = logging.getLogger(__name__)

MOST_HANDSHAKES = 500
_HANDSHAKE_SECONDS = 10
_PAUSE_SECONDS = 1


class TlsServer:
    def __init__(
        self, listener: socket.socket, tls: ssl.SSLContext, new_protocol: Callable[[], asyncio.Protocol]
    ) -> None:
        self._listener, self._tls, self._new_protocol = listener, tls, new_protocol
        self._unfinished: dict[str, dict[socket.socket, None]] = {}  # by address, oldest first
        self._handshakes: set[asyncio.Task[None]] = set()
        self._loop = asyncio.get_running_loop()
        listener.setblocking(False)
        self._listen()

    def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        for crowd in self._unfinished.values():
            for client in crowd:
                _hang_up(client)

    def _listen(self) -> None:
        if self._listener.fileno() >= 0:
            self._loop.add_reader(self._listener.fileno(), self._accept)

    def _accept(self) -> None:
        """Accepts one socket in each round of the loop, so that evicted ones close as fast as new ones come."""
        try:
            client, (address, *_) = self._listener.accept()
        except (BlockingIOError, ConnectionAbortedError):  # it has gone already
            return
        except OSError as error:
            log.warning("Cannot accept connections for now: %s", error)
            self._loop.remove_reader(self._listener.fileno())
            self._loop.call_later(_PAUSE_SECONDS, self._listen)
            return
        if sum(map(len, self._unfinished.values())) >= MOST_HANDSHAKES:
            self._make_room()
        self._unfinished.setdefault(address, {})[client] = None
        self._handshakes.add(task := asyncio.create_task(self._shake_hands(client, address)))
        task.add_done_callback(self._handshakes.remove)

    def _make_room(self) -> None:
        """The oldest of the busiest address goes. Refusing the newest would let a flood keep everyone out."""
        address, crowd = max(self._unfinished.items(), key=lambda item: len(item[1]))
        _hang_up(oldest := next(iter(crowd)))
        self._forget(oldest, address)

    def _forget(self, client: socket.socket, address: str) -> None:
        (crowd := self._unfinished.get(address, {})).pop(client, None)
        if not crowd:
            self._unfinished.pop(address, None)

    async def _shake_hands(self, client: socket.socket, address: str) -> None:
        try:
            await self._loop.connect_accepted_socket(
                self._new_protocol, client, ssl=self._tls, ssl_handshake_timeout=_HANDSHAKE_SECONDS
            )
        except OSError as error:  # the loop closes it
            log.debug("A TLS handshake failed: %s", error)
        finally:
            self._forget(client, address)


def _hang_up(client: socket.socket) -> None:
    with suppress(OSError):  # the client did so first
        client.shutdown(socket.SHUT_RDWR)
