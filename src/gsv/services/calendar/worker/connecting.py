"""HTTP to a source's server. Every address is checked, also after a redirect, and the password stays with its host."""

import socket
from base64 import b64encode
from ipaddress import ip_address
from typing import NamedTuple

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from gsv.kernel.addresses import reachable_addresses, web_url
from gsv.protocol.bodies import gathered
from gsv.protocol.errors import Forbidden, Invalid, Unavailable
from gsv.services.calendar.jobs import Login

_MAX_BYTES = 50 * 2**20
_MOST_REDIRECTS = 5


class Response(NamedTuple):
    status: int
    url: URL
    etag: str | None
    body: bytes
    modified: str | None  # unless it was in the second of the answer, when another change could follow unseen


class _Checked(AbstractResolver):
    """Answers with the addresses that were checked, since a second look-up may give others."""

    def __init__(self) -> None:
        self.addresses: list[str] = []

    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list[ResolveResult]:
        return [
            ResolveResult(hostname=host, host=it, port=port, family=0, proto=0, flags=socket.AI_NUMERICHOST)
            for it in self.addresses
        ]

    async def close(self) -> None:
        self.addresses = []


class Connection:
    def __init__(self, login: Login) -> None:
        self.login, self.url, self._resolver = login, URL(login.settings.url, encoded=True), _Checked()
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(resolver=self._resolver, use_dns_cache=False),
            timeout=aiohttp.ClientTimeout(total=90, sock_connect=15),
        )

    async def request(
        self, method: str, url: URL, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> Response:
        for _ in range(_MOST_REDIRECTS + 1):
            self._resolver.addresses = await reachable_addresses(url, self.login.allowed_private)
            sent = (headers or {}) | self._authorization(url)
            try:
                async with self.session.request(method, url, data=body, headers=sent, allow_redirects=False) as reply:
                    if reply.status in (301, 302, 303, 307, 308) and "Location" in reply.headers:
                        url = web_url(str(url.join(URL(reply.headers["Location"], encoded=True))))
                        continue
                    if reply.status == 401:
                        raise self._refused(url)
                    modified = reply.headers.get("Last-Modified")
                    modified = None if modified == reply.headers.get("Date") else modified
                    return Response(reply.status, url, reply.headers.get("ETag"), await _body(reply), modified)
            except (aiohttp.ClientError, TimeoutError) as error:
                # Other errors name the whole address, which for a subscription is a secret.
                cause = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
                raise Unavailable(f"The calendar server {url.host} did not answer: {cause}") from error
        raise Unavailable(f"The calendar server {self.url.host} redirects without end. Check the address.")

    def _refused(self, url: URL) -> Forbidden:
        if not self.login.user:
            return Forbidden(f"{url.host} wants a user name and a password.")
        if not self.is_own(url):
            return Forbidden(f"{self.url.host} points to {url.host}, which wants the password. Add that address.")
        return Forbidden(f"{url.host} refused the password of {self.login.user}. It may need an app password.")

    def is_own(self, url: URL) -> bool:
        """iCloud keeps each account on a numbered host."""
        in_icloud = all((it.host or "").endswith(".icloud.com") for it in (url, self.url))
        return url.origin() == self.url.origin() or (url.scheme == "https" and (url.host == self.url.host or in_icloud))

    def _authorization(self, url: URL) -> dict[str, str]:
        if not (self.login.user and self.is_own(url)):
            return {}
        if url.scheme != "https" and not all(ip_address(it).is_loopback for it in self._resolver.addresses):
            raise Invalid(f"The password would reach {url.host} unencrypted. Use its https:// address.")
        return {"Authorization": f"Basic {b64encode(f'{self.login.user}:{self.login.password}'.encode()).decode()}"}


async def _body(reply: aiohttp.ClientResponse) -> bytes:
    refusal = f"{reply.url.host} sent over {_MAX_BYTES // 2**20} MB. Ask for a shorter period."
    return await gathered(reply.content.iter_any(), _MAX_BYTES, refusal)


def expect(response: Response, *statuses: int) -> Response:
    if response.status not in statuses:
        raise Unavailable(f"The calendar server {response.url.host} answered with the status {response.status}.")
    return response
