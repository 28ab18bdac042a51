"""Downloads a file that a person attached."""

import aiohttp

from gsv.protocol.bodies import gathered
from gsv.server.channels.adapters.interface import MAX_DOWNLOAD_BYTES, TOO_LARGE
from gsv.services.deliveries.interface import NotTaken

_DOWNLOAD_SECONDS = 120


async def fetch(url: str, proxy: str | None, headers: dict[str, str]) -> bytes:
    async with (
        aiohttp.ClientSession(proxy=proxy, timeout=aiohttp.ClientTimeout(_DOWNLOAD_SECONDS)) as session,
        session.get(url, headers=headers, allow_redirects=False) as response,  # a redirect leads to a sign-in page
    ):
        if response.status != 200:
            raise NotTaken(f"The file's server answered {response.status}.", is_final=response.status < 500)
        return await gathered(response.content.iter_any(), MAX_DOWNLOAD_BYTES, TOO_LARGE)
