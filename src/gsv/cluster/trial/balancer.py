"""Stands in for a load balancer: each connection goes to the next node that is healthy."""

import asyncio
from contextlib import closing, suppress
from itertools import count

from gsv.cluster.trial.program import HOST

_HEALTH_SECONDS = 1


class Balancer:
    def __init__(self, ports: list[int]) -> None:
        self._ports, self._turns = ports, count()

    async def serve(self, client_reads: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        first = next(self._turns) % len(self._ports)
        with closing(client), suppress(OSError):  # either side has gone, and closing tells the other
            for port in self._ports[first:] + self._ports[:first]:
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
