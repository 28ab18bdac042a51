"""A time limit whose error names what was late."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gsv.protocol.errors import TimedOut


@asynccontextmanager
async def within(timeout_ms: int, what: str, remedy: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timeout_ms / 1000):
            yield
    except TimeoutError:
        raise TimedOut(f"{what} took more than {timeout_ms / 1000:g} s. {remedy}") from None
