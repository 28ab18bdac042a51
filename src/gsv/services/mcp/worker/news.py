"""What a server sends unasked: log messages, and word that a resource has changed."""

import asyncio
import time
from collections import deque
from contextlib import suppress

import msgspec
from mcp import Client, types
from mcp.client.subscriptions import ListenNotSupportedError

from gsv.protocol.errors import Invalid
from gsv.protocol.mcp import LogMessage

_KEPT_MESSAGES = 200
_MESSAGE_CHARS = 20_000


class News:
    def __init__(self) -> None:
        self.logs: deque[LogMessage] = deque(maxlen=_KEPT_MESSAGES)
        self._watches: dict[asyncio.Event, str] = {}  # the URI of each

    async def take(self, message: object) -> None:
        if isinstance(message, types.LoggingMessageNotification):
            data = message.params.data
            text = data if isinstance(data, str) else msgspec.json.encode(data).decode()
            if len(text) > _MESSAGE_CHARS:  # a cut could leave part of a secret, which would not be recognised
                text = f"[A message of {len(text):,} characters was dropped.]"
            self.logs.append(LogMessage(int(time.time() * 1000), message.params.level, text))
        elif isinstance(message, types.ResourceUpdatedNotification):
            for changed, uri in self._watches.items():
                if f"{message.params.uri}/".startswith(f"{uri.removesuffix('/')}/"):  # it may name a part
                    changed.set()

    async def changes_within(self, client: Client, uri: str, seconds: float) -> bool:
        if not (client.server_capabilities.resources and client.server_capabilities.resources.subscribe):
            raise Invalid("does not tell when a resource changes. Use `mcp read` again instead.")
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                try:
                    async with client.listen(resource_subscriptions=[uri]) as events:
                        return await anext(events, None) is not None
                except ListenNotSupportedError:
                    await self._subscribe_until_changed(client, uri)
                    return True
        return False

    async def _subscribe_until_changed(self, client: Client, uri: str) -> None:
        """As before the protocol of 2026-07-28."""
        self._watches[changed := asyncio.Event()] = uri
        try:
            await client.subscribe_resource(uri)
            await changed.wait()
        finally:
            del self._watches[changed]
            if uri not in self._watches.values():
                await client.unsubscribe_resource(uri)
