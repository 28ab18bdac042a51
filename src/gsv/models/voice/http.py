"""One POST to a voice service, under the same address rules and proxy settings as a chat model's."""

from typing import NamedTuple

import aiohttp

from gsv.models.endpoint import Credentials, Endpoint
from gsv.models.transport import AllowAddress, Transport, broken_connection
from gsv.protocol.bodies import gathered
from gsv.protocol.pieces import MAX_CALL_BYTES

JSON = "application/json"


class Answer(NamedTuple):
    status: int
    content_type: str
    body: bytes


class VoiceTransport(Transport):
    async def exchange(
        self,
        url: str,
        credentials: Credentials,
        body: list[bytes],
        content_type: str = JSON,
        allow_address: AllowAddress | None = None,
    ) -> Answer:
        """Raises Failure, or AddressRefusedError for an address that is not allowed."""
        target = Endpoint("voice", url, "", "chat", credentials, None, 0, 0, 0, frozenset(), False)
        refusal = f"The answer from {url} is over {MAX_CALL_BYTES // 2**20} MiB."
        async with await self.send(
            target, body, allow_address, {"Content-Type": content_type, "Accept": "*/*"}
        ) as response:
            try:
                received = await gathered(response.content.iter_any(), MAX_CALL_BYTES, refusal)
            except aiohttp.ClientError as error:
                raise broken_connection(error) from None
        return Answer(response.status, response.content_type, received)
