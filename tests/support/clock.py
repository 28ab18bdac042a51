import asyncio
from contextlib import suppress

from gsv.base.clock import Clock


class ScriptedClock(Clock):
    """Real or frozen time, plus whatever a test skips."""

    def __init__(self):
        self._skipped_ms, self._frozen_at = 0, None
        self._sleepers = {}  # each one's event, and its loop

    def now_ms(self):
        return (self._frozen_at or super().now_ms()) + self._skipped_ms

    def freeze(self, at_ms):
        self._frozen_at = at_ms
        self._wake_all()

    def skip(self, *, seconds=0, days=0):
        self._skipped_ms += round((seconds + days * 86_400) * 1000)
        self._wake_all()

    async def sleep_until(self, until):
        self._sleepers[moved := asyncio.Event()] = asyncio.get_running_loop()
        try:
            while (left := until - self.now_ms()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if self._frozen_at else left / 1000):
                        await moved.wait()
                moved.clear()
        finally:
            del self._sleepers[moved]

    def _wake_all(self):
        for moved, loop in self._sleepers.copy().items():
            with suppress(RuntimeError):  # its kernel has just stopped
                loop.call_soon_threadsafe(moved.set)
