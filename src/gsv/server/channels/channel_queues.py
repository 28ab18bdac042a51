"""Works through stored rows, in order for each channel, so that a slow channel holds up no other."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextvars import copy_context

log = logging.getLogger(__name__)

_STORE_RETRY_SECONDS = 2


class ChannelQueues:
    """`step` deals with a channel's next row, and says whether there was one."""

    def __init__(self, step: Callable[[str], Awaitable[bool]]) -> None:
        self._step = step
        self._context = copy_context()  # its writes are fenced as those of the singleton that made it
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._due: set[str] = set()
        self.is_closing = False

    def wake(self, channel_id: str) -> None:
        self._due.add(channel_id)
        if channel_id not in self._tasks and not self.is_closing:
            self._tasks[channel_id] = asyncio.create_task(self._drain(channel_id), context=self._context.copy())

    async def close(self, grace_seconds: float = 0) -> None:
        self.is_closing = True
        if not (tasks := list(self._tasks.values())):
            return
        try:
            await asyncio.wait(tasks, timeout=grace_seconds)
        finally:
            for task in tasks:
                task.cancel()
        await asyncio.wait(tasks)

    async def _drain(self, channel_id: str) -> None:
        while channel_id in self._due and not self.is_closing:
            self._due.remove(channel_id)
            try:
                if await self._step(channel_id):
                    self._due.add(channel_id)
            except Exception:  # not even the outcome could be stored, so the row still asks for the work
                log.exception("Trying %s again in %d s", channel_id, _STORE_RETRY_SECONDS)
                self._due.add(channel_id)
                await asyncio.sleep(_STORE_RETRY_SECONDS)
        del self._tasks[channel_id]
