"""Work that an event can make begin again."""

import asyncio
from collections.abc import Awaitable, Callable


class Restartable:
    def __init__(self) -> None:
        self._task: asyncio.Future[None] | None = None

    async def run(self, work: Callable[[], Awaitable[None]]) -> None:
        """Ends as the work does, once it is left to finish."""
        while True:
            task = self._task = asyncio.ensure_future(work())
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
                await asyncio.wait([task])
            if not task.cancelled():
                return task.result()

    def restart(self) -> None:
        if self._task:
            self._task.cancel()
