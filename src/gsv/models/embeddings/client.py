"""The kernel's side of the child."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from gsv.models.embeddings.wire import LENGTH, Request, frame
from gsv.models.local.runner import Served

WORKER = "gsv.models.embeddings.worker"


class Connection:
    """The child serves each in a thread, so a query on one does not wait for a batch on another."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._turn = asyncio.Lock()
        self._unread = 0  # answers whose askers were cancelled
        self._length: int | None = None

    async def ask(self, request: Request) -> Any:
        """Raises OSError or EOFError if the child has ended."""
        async with self._turn:
            if self._writer.is_closing():
                raise EOFError
            self._writer.write(frame(request))
            self._unread += 1
            while self._unread:
                if self._length is None:
                    (self._length,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
                answer = await self._reader.readexactly(self._length)
                self._length, self._unread = None, self._unread - 1
            return msgspec.msgpack.decode(answer)


@asynccontextmanager
async def connected(served: Served) -> AsyncIterator[Connection]:
    host, _, port = served.url.partition(":")
    reader, writer = await asyncio.open_connection(host, int(port), limit=2**20)
    try:
        writer.write(frame(served.api_key))
        yield Connection(reader, writer)
    finally:
        writer.close()
