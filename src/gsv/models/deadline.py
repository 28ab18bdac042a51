"""When to stop waiting for a model. A stream that keeps coming is cut only by a timeout that somebody set."""

import asyncio

from gsv.models.endpoint import Endpoint
from gsv.models.errors import ModelError

_SILENCES_OF_KEEP_ALIVES = 5  # hidden reasoning shows only as keep-alives, but so does a stuck proxy
_MOVES_PER_SILENCE = 20  # moving the timer for every token would slow a stream


class Deadline:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._silence = endpoint, endpoint.silence_seconds
        self._now = asyncio.get_running_loop().time
        self._moved_at = self._wrote_at = self._now()
        self._end = self._moved_at + endpoint.timeout_seconds
        self._characters = 0
        self.timeout = asyncio.timeout_at(min(self._end, self._moved_at + self._silence))

    def hear(self, characters: int) -> None:
        """Bytes have come, and the reply now has this many characters."""
        now = self._now()
        if characters != self._characters:
            self._characters, self._wrote_at = characters, now
        if now - self._moved_at > self._silence / _MOVES_PER_SILENCE:
            self._move(now)

    def allow_wait(self, seconds: float) -> None:
        self._wrote_at = self._now() + seconds
        self._move(self._wrote_at)

    def error(self) -> ModelError:
        endpoint = self._endpoint
        what = f"timed out after {endpoint.timeout_seconds:g} s"
        if self.timeout.when() != self._end:
            what = f"timed out: it wrote nothing for {self._now() - self._wrote_at:.0f} s"
        remedy = "Try again, or allow longer with ai/generation/timeout_ms."
        return ModelError("timeout", f"{endpoint.model} at {endpoint.url} {what}.", remedy)

    def _move(self, since: float) -> None:
        self._moved_at = since
        if not self.timeout.expired():
            stuck_at = self._wrote_at + self._silence * _SILENCES_OF_KEEP_ALIVES
            self.timeout.reschedule(min(self._end, since + self._silence, stuck_at))
