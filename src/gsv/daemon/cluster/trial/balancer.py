"""Stands in for a load balancer: each connection goes to the next node that is healthy."""

import asyncio
import socket
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from gsv.daemon.cluster.trial.program import HOST

_HEALTH_SECONDS = 1


@contextmanager
def balancing(ports: list[int], wanted_port: int) -> Iterator[int]:
    """Serves from a thread, and yields its own port: the wanted one, if that is free."""
    stopped = threading.Event()

    async def serve() -> None:
        with closing(await asyncio.start_server(partial(_connect, deque(ports)), sock=listener, backlog=1024)):
            await asyncio.to_thread(stopped.wait)

    try:
        listener = socket.create_server((HOST, wanted_port))
    except OSError:
        listener = socket.create_server((HOST, 0))
    port = listener.getsockname()[1]
    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    try:
        yield port
    finally:
        stopped.set()
        thread.join()


async def _connect(ports: deque[int], client_reads: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    ports.rotate()
    with closing(client), suppress(OSError, asyncio.CancelledError):  # one side has gone, and closing tells the other
        for port in list(ports):
            if await _is_healthy(port):
                node_reads, node = await asyncio.open_connection(HOST, port)
                await asyncio.gather(_copy(client_reads, node), _copy(node_reads, client))
                return


async def _is_healthy(port: int) -> bool:
    try:
        async with asyncio.timeout(_HEALTH_SECONDS):
            reader, writer = await asyncio.open_connection(HOST, port)
            with closing(writer):
                writer.write(b"GET /health HTTP/1.0\r\n\r\n")
                return b" 200 " in await reader.readline()
    except OSError:
        return False


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink):
        while data := await source.read(2**16):
            sink.write(data)
            await sink.drain()
