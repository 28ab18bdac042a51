"""The body of a request or a response, read whole but within a limit."""

from collections.abc import AsyncIterable

from gsv.protocol.errors import TooLarge


async def gathered(chunks: AsyncIterable[bytes], max_bytes: int, refusal: str) -> bytes:
    """Raises `TooLarge(refusal)` as soon as the limit is passed."""
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > max_bytes:
            raise TooLarge(refusal)
    return bytes(body)
