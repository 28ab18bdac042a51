import asyncio

from gsv.base.clock import Clock


class ScriptedClock(Clock):
    """Real or frozen time, plus whatever a test skips."""

    def __init__(self):
        self._skipped_ms, self._frozen_at = 0, None

    def now_ms(self):
        return (self._frozen_at or super().now_ms()) + self._skipped_ms

    def freeze(self, at_ms):
        self._frozen_at = at_ms

    def skip(self, *, seconds=0, days=0):
        self._skipped_ms += round((seconds + days * 86_400) * 1000)

    async def sleep_until(self, until):
        while (left := until - self.now_ms()) > 0:  # noqa: ASYNC110 - another thread skips
            await asyncio.sleep(min(left / 1000, 0.002 if self._frozen_at else 0.01))
