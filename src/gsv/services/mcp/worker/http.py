"""The HTTP clients that the SDK is given: within the address rules, and with bounded answers."""

from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.request import getproxies_environment

import httpx2
from yarl import URL

from gsv.kernel.addresses import reachable_addresses
from gsv.models.routes import proxy_for
from gsv.protocol.errors import SyscallError
from gsv.services.mcp.messages import MAX_RESULT_BYTES

_TIMEOUT = httpx2.Timeout(None, connect=15)  # the kernel bounds each call


class Web:
    """Makes the clients, and keeps what the SDK's errors do not tell."""

    def __init__(self, allowed_private: frozenset[str] | None) -> None:
        self.allowed_private = allowed_private
        self.refusal: SyscallError | None = None
        self.post_status: int | None = None
        self.tokens: set[str] = set()

    def client(
        self,
        headers: dict[str, str] | None = None,
        timeout: httpx2.Timeout | None = None,
        auth: httpx2.Auth | None = None,
    ) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(headers=headers, auth=auth, timeout=_TIMEOUT, transport=_Guarded(self))


class _Guarded(httpx2.AsyncBaseTransport):
    def __init__(self, web: Web) -> None:
        self._web = web
        self._pools: dict[URL, httpx2.AsyncHTTPTransport] = {}  # by origin, since two names may share an address

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if authorization := request.headers.get("Authorization"):
            self._web.tokens.add(authorization.rpartition(" ")[2])
        request.headers["Accept-Encoding"] = "identity"
        response = await self._send(request)
        response.headers.pop("Content-Encoding", None)  # so nothing is decompressed, past the bound below
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Bounded(response.stream)
        if request.method == "POST":
            self._web.post_status = response.status_code
        return response

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        origin = URL(str(request.url)).origin()
        if origin not in self._pools:
            self._pools[origin] = httpx2.AsyncHTTPTransport(proxy=proxy_for(origin, getproxies_environment()))
        send = self._pools[origin].handle_async_request
        if self._web.allowed_private is None:
            return await send(request)
        try:
            *preferred, last = await reachable_addresses(origin, self._web.allowed_private)
        except SyscallError as refusal:
            self._web.refusal = refusal
            raise httpx2.ConnectError(refusal.message) from None
        for address in preferred:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):  # nothing was sent, so the next may be tried
                return await send(_aimed_at(address, request))
        return await send(_aimed_at(last, request))

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


def _aimed_at(address: str, request: httpx2.Request) -> httpx2.Request:
    return httpx2.Request(
        request.method,
        request.url.copy_with(host=address),
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
    )


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        room = 2 * MAX_RESULT_BYTES
        async for chunk in self._stream:
            if (room := room - len(chunk)) < 0:
                raise httpx2.ReadError("its answer is too large")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
