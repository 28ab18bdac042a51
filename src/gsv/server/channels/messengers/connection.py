"""One messenger's adapter, as the kernel calls it. Its child process starts on first use."""

import asyncio
import logging
from collections.abc import Awaitable
from functools import partial
from typing import Any, TypeVar

from gsv.kernel.kernel import Kernel
from gsv.protocol.channels import Messenger
from gsv.server.channels.adapters.interface import Credentials
from gsv.server.channels.messengers import bots
from gsv.server.channels.messengers.bridge import Bridge
from gsv.services.deliveries.interface import NotTaken

log = logging.getLogger(__name__)
T = TypeVar("T")


class Connection:
    def __init__(self, kernel: Kernel, kind: Messenger) -> None:
        self._db, self._kind = kernel.db, kind
        self._current: dict[Credentials, Bridge] = {}
        self._running: set[Bridge] = set()

    async def call(self, result_type: type[T], method: str, *arguments: Any) -> T:
        if (bot := await self._db.read(partial(bots.current, kind=self._kind))) is None:
            raise NotTaken(f"There is no {self._kind.title()} bot.")
        return await self.bridge(bot.credentials).call(result_type, method, *arguments)

    def bridge(self, credentials: Credentials) -> Bridge:
        self._current = {key: bridge for key, bridge in self._current.items() if bridge.is_open}
        if credentials not in self._current:
            bridge = self._current[credentials] = Bridge(self._kind, credentials)
            self._running.add(bridge)
            bridge.served.add_done_callback(lambda _: self._running.discard(bridge))
        return self._current[credentials]

    def retire(self, credentials: Credentials) -> None:
        if bridge := self._current.pop(credentials, None):
            bridge.retire()

    async def aclose(self) -> None:
        for bridge in self._running:
            bridge.close()
        await asyncio.gather(*(bridge.served for bridge in self._running))


async def as_a_courtesy(request: Awaitable[object]) -> None:
    try:
        await request
    except NotTaken as error:
        log.info("A chat's display was not updated: %s", error.message)
