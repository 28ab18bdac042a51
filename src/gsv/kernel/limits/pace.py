"""How fast one person may send requests."""

import asyncio
import time

from gsv.kernel.config import keys
from gsv.protocol.errors import LimitReached

_BURST_SECONDS = 100
_FRAMES_AT_A_GO = 32
_PLAIN_FRAME_BYTES = 8 * 2**10  # a larger one counts as several
_PLAIN_REQUEST_MARKS = 100  # and so does a request with more JSON to parse


class Pace:
    def __init__(self) -> None:
        self.per_second = int(str(keys.REQUEST_RATE.default))
        self._owed, self._owed_at = 0.0, time.monotonic()
        self._frames = 0
        self._giving_way = asyncio.Lock()

    def count_request(self, json_marks: int = 0) -> None:
        now = time.monotonic()
        self._owed, self._owed_at = max(0, self._owed - (now - self._owed_at) * self.per_second), now
        self._owed = min(self._owed, burst := self.per_second * _BURST_SECONDS)  # the rate may have been lowered
        if self._owed + 1 > burst:
            raise LimitReached(
                f"You are sending over {self.per_second} requests a second (config/{keys.REQUEST_RATE.name}),"
                " so this one was"
                " refused. Slow down, or ask an administrator to raise it.",
                {"retryAfterSeconds": 1},
            )
        self._owed += 1 + json_marks // _PLAIN_REQUEST_MARKS

    async def give_way(self, frame_bytes: int) -> None:
        """Frames that have piled up are read without a pause. This lets others in, however many sockets hold them."""
        self._frames += 1 + frame_bytes // _PLAIN_FRAME_BYTES
        if self._frames >= _FRAMES_AT_A_GO:
            self._frames = 0
            async with self._giving_way:
                await asyncio.sleep(0)
