"""The few requests of CalDAV (RFC 4791) that finding, reading and writing events take."""

import hashlib
from datetime import UTC, datetime
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring

from yarl import URL

from gsv.protocol.errors import Conflict, Forbidden, NotFound
from gsv.services.calendar import jobs
from gsv.services.calendar.worker.connecting import Connection, Response, expect

_NAMES = 'xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav"'
_XML = {"Content-Type": "application/xml; charset=utf-8"}
_OF_A_CALENDAR = "<resourcetype/><displayname/><current-user-privilege-set/><c:supported-calendar-component-set/>"


class Collection(NamedTuple):
    url: URL
    name: str
    writable: bool


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _entries(response: Response) -> list[tuple[URL, Element]]:
    found = fromstring(expect(response, 207).body).iterfind("{*}response")
    return [(response.url.join(URL(it.findtext("{*}href", "").strip(), encoded=True)), it) for it in found]


async def _propfind(server: Connection, url: URL, properties: str, depth: int) -> Response:
    body = f"<propfind {_NAMES}><prop>{properties}</prop></propfind>".encode()
    return await server.request("PROPFIND", url, body, _XML | {"Depth": str(depth)})


def _collections(response: Response) -> list[Collection]:
    found = []
    for url, entry in _entries(response):
        kinds = [it.get("name") for it in entry.iterfind(".//{*}supported-calendar-component-set/{*}comp")]
        rights = {it.tag.partition("}")[2] for it in entry.iterfind(".//{*}privilege/*")}
        if entry.find(".//{*}resourcetype/{*}calendar") is not None and (not kinds or "VEVENT" in kinds):
            name = " ".join((entry.findtext(".//{*}displayname") or url.path.rstrip("/").rpartition("/")[2]).split())
            found.append(Collection(url, name[:100], not rights or bool(rights & {"all", "write", "bind"})))
    return sorted(found, key=lambda it: it.name.casefold())


async def collections(server: Connection, url: URL) -> list[Collection]:
    """`url` is a calendar, or a folder of them. A calendar is not listed in depth, which would name each event."""
    itself = _collections(await _propfind(server, url, _OF_A_CALENDAR, 0))
    return itself or _collections(await _propfind(server, url, _OF_A_CALENDAR, 1))


async def _link(server: Connection, url: URL, name: str) -> URL | None:
    response = await _propfind(server, url, f"<{name}/>", 0)
    path = f".//{{*}}{name.removeprefix('c:')}/{{*}}href"
    href = fromstring(response.body).findtext(path) if response.status == 207 else None
    return response.url.join(URL(href.strip(), encoded=True)) if href else None


async def discover(server: Connection) -> URL | None:
    """Finds what `collections` takes, from the address of a calendar, an account or only the server (RFC 6764)."""
    response = await _propfind(server, server.url, _OF_A_CALENDAR, 0)
    if response.status == 207 and _collections(response):
        return server.url
    for url in (server.url, server.url.with_path("/.well-known/caldav")):
        if principal := await _link(server, url, "current-user-principal"):
            return await _link(server, principal, "c:calendar-home-set")
    return None


async def between(
    server: Connection, collection: Collection, start: datetime, end: datetime
) -> list[tuple[URL, bytes]]:
    first, last = (f"{it.astimezone(UTC):%Y%m%dT%H%M%SZ}" for it in (start, end))
    events = f'<c:comp-filter name="VEVENT"><c:time-range start="{first}" end="{last}"/></c:comp-filter>'
    wanted = f'<c:filter><c:comp-filter name="VCALENDAR">{events}</c:comp-filter></c:filter>'
    body = f"<c:calendar-query {_NAMES}><prop><c:calendar-data/></prop>{wanted}</c:calendar-query>"
    response = await server.request("REPORT", collection.url, body.encode(), _XML | {"Depth": "1"})
    return [(url, data.encode()) for url, it in _entries(response) if (data := it.findtext(".//{*}calendar-data"))]


async def members(server: Connection, collection: Collection) -> list[URL]:
    return [url for url, _ in _entries(await _propfind(server, collection.url, "<getetag/>", 1))]


async def write(server: Connection, job: jobs.Write) -> None:
    headers = {"If-Match": job.etag} if job.etag else {"If-None-Match": "*"}
    headers["Content-Type"] = "text/calendar; charset=utf-8"
    response = await server.request("PUT" if job.data else "DELETE", URL(job.url, encoded=True), job.data, headers)
    if response.status == 412:
        raise Conflict("Someone else changed that event meanwhile, so nothing was written. Look at it again.")
    if response.status == 403:
        raise Forbidden("The server does not allow that change. The calendar may be shared for reading only.")
    if response.status == 404:
        raise NotFound("That event or its calendar was removed meanwhile.")
    expect(response, 200, 201, 204)
