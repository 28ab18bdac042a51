"""Holds an aiohttp request to the addresses that passed the check, since a second look-up could answer differently."""

import socket
from collections.abc import Callable

from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL


class PinnedResolver(AbstractResolver):
    """Answers a direct request's look-up with the checked addresses."""

    def __init__(self, addresses: Callable[[], list[str]]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        families = {address: socket.AF_INET6 if ":" in address else socket.AF_INET for address in self._addresses()}
        return [
            ResolveResult(hostname=host, host=address, port=port, family=kind, proto=0, flags=socket.AI_NUMERICHOST)
            for address, kind in families.items()
        ]

    async def close(self) -> None:
        """It holds nothing."""


def pinned_for_proxy(url: URL, headers: dict[str, str], addresses: list[str]) -> tuple[URL, dict[str, str]]:
    """A proxy would look the name up itself, so it is given an address, and the name moves to the Host header."""
    return url.with_host(addresses[0]), headers | {"Host": url.host_port_subcomponent or ""}
