"""The frames that wait for one client. A slow client loses stream deltas, and never holds up the kernel."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import cast

from aiohttp import WSCloseCode, WSMsgType

from gsv.kernel.limits.sockets import ClientSocket
from gsv.server.socket.websocket import Socket

_DROP_DELTAS_ABOVE_BYTES = 2**20
_GIVE_UP_ABOVE_BYTES = 256 * 2**20
_CLOSE_SECONDS = 1.5
_UNREAD = WSCloseCode.POLICY_VIOLATION, b"too many answers were waiting to be read; ask for less at a time"


class Outbox:
    def __init__(self, socket: Socket, client_socket: ClientSocket) -> None:
        self._socket, self._client_socket = socket, client_socket
        self._frames: deque[bytes | memoryview] = deque()
        self._bytes = 0
        self._ready = asyncio.Event()
        self.is_closing = False
        self._farewell = WSCloseCode.OK, b""

    def put(self, frame: bytes, pieces: Sequence[memoryview] = (), droppable: bool = False) -> None:
        if self.is_closing or (droppable and self._bytes > _DROP_DELTAS_ABOVE_BYTES):
            return
        size = len(frame) + sum(map(len, pieces))
        if self._bytes > _GIVE_UP_ABOVE_BYTES or not self._client_socket.hold(size):
            self._client_socket.release(sum(map(len, self._frames)))
            self._frames.clear()
            self._farewell = _UNREAD
            self.close()
            return
        self._frames += (*pieces, frame)
        self._bytes += size
        self._ready.set()

    def close(self) -> None:
        """Closes after sending what already waits. A client that does not take it is cut off."""
        if not self.is_closing:
            asyncio.get_running_loop().call_later(_CLOSE_SECONDS, self._client_socket.transport.abort)
        self.is_closing = True
        self._ready.set()

    async def drain(self) -> None:
        """Sends until the outbox or the socket is closed."""
        try:
            while self._frames or not self.is_closing:
                if not self._frames:
                    self._ready.clear()
                    await self._ready.wait()
                    await asyncio.sleep(0)  # a step's signals follow its next model request, instead of delaying it
                    continue
                frame = self._frames.popleft()
                if isinstance(frame, bytes):
                    await self._socket.send_frame(frame, WSMsgType.TEXT)
                else:
                    await self._socket.send_frame(cast(bytes, frame), WSMsgType.BINARY)
                    await asyncio.sleep(0)  # a fast reader would never make it wait
                self._bytes -= len(frame)
                self._client_socket.release(len(frame))
        except ConnectionError:  # the client has gone, which the reading side also learns
            self.is_closing = True
        code, reason = self._farewell
        await self._socket.close(code=code, message=reason)
