"""The kernel's end of a WebSocket. It says why it refuses a frame, where aiohttp would only close."""

import asyncio
from contextlib import suppress
from typing import Literal

from aiohttp import WSCloseCode, WSMsgType, web

from gsv.protocol.frames import MAX_FRAME_BYTES, encode_response, frame_too_large
from gsv.protocol.pieces import SUBPROTOCOL

_LINGER_SECONDS = 1  # closing with unread data would discard the refusal on its way


class Socket(web.WebSocketResponse[Literal[False]]):
    def __init__(self) -> None:
        super().__init__(
            protocols=[SUBPROTOCOL], compress=False, max_msg_size=MAX_FRAME_BYTES + 1, timeout=1, decode_text=False
        )

    async def close(self, *, code: int = WSCloseCode.OK, message: bytes = b"", drain: bool = True) -> bool:
        if code == WSCloseCode.MESSAGE_TOO_BIG:
            with suppress(ConnectionError):  # the client has gone, so there is nobody to tell
                await self.send_frame(encode_response(None, frame_too_large(), in_pieces=False)[0], WSMsgType.TEXT)
                await asyncio.sleep(_LINGER_SECONDS)
        return await super().close(code=code, message=message, drain=drain)
