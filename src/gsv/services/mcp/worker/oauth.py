"""The SDK's OAuth client, with its store in the kernel's database."""

import time
from collections.abc import Callable

from mcp.client.oauth import OAuthApp, RegisteredClient, ServerSettings, StoreKey, UserAuth
from msgspec.structs import asdict

from gsv.services.mcp.messages import Saved
from gsv.services.mcp.spec import Remote
from gsv.services.mcp.worker.http import Web

SESSION = "gsv"  # the kernel has already made sure that one person begins and ends a login


class Store:
    """This worker is the only writer, so it keeps a copy and reports each change."""

    def __init__(self, saved: list[Saved], report: Callable[[Saved], None]) -> None:
        self._saved, self._report = {each.name: each for each in saved}, report

    async def get(self, key: StoreKey, /) -> str | None:
        found = self._saved.get(str(key))
        return found.value if found and (found.expires_at is None or found.expires_at > time.time() * 1000) else None

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if await self.get(key) != expected:
            return False
        saved = self._saved[str(key)] = Saved(str(key), value, None if ttl is None else int((time.time() + ttl) * 1000))
        self._report(saved)
        return True


def auth_for(remote: Remote, store: Store, web: Web) -> UserAuth:
    client = RegisteredClient(**asdict(remote.oauth_client)) if remote.oauth_client else None
    settings = {remote.url: ServerSettings(client=client)}
    app = OAuthApp("gsv", store=store, server_settings=settings, http_client_factory=web.client)
    return app.auth(remote.url, user_id="owner")
