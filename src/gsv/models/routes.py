"""How to reach a URL: through which proxy, and at which checked addresses. Every outgoing request uses these."""

import asyncio
import ipaddress
import socket
from collections.abc import Callable
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL


def proxy_for(url: URL, proxies: dict[str, str]) -> str | None:
    proxy = proxies.get(url.scheme)
    if not proxy or is_loopback(url) or proxy_bypass_environment(url.authority, proxies):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def permitted_addresses(url: URL, permits: Callable[[str], bool]) -> list[str]:
    """Connect to one of these, not to the name: a second look-up, or a proxy's, could answer differently."""
    answers = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    return list(filter(permits, dict.fromkeys(str(address) for *_, (address, *_) in answers)))


def is_loopback(url: URL) -> bool:
    try:
        return ipaddress.ip_address(str(url.raw_host)).is_loopback
    except ValueError:
        return url.raw_host == "localhost"
