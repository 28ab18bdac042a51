"""Work that an event asks for, done in the background, and once more if it is asked for meanwhile."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel

log = logging.getLogger(__name__)


def after_each(
    event: type, work: Callable[[Kernel], Awaitable[object]], title: str, kernel: Kernel, stack: AsyncExitStack
) -> None:
    wanted = asyncio.Event()

    async def serve() -> None:
        while await wanted.wait():
            wanted.clear()
            try:
                await work(kernel)
            except Exception:
                log.exception("%s failed, and will be tried again", title)

    async def close() -> None:
        task.cancel()
        await asyncio.wait([task])

    task = asyncio.create_task(serve())
    kernel.events.subscribe(event, lambda _: wanted.set())
    stack.push_async_callback(close)
