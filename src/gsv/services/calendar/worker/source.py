"""Does the kernel's jobs on one source."""

import itertools
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from yarl import URL

from gsv.protocol import calendar
from gsv.protocol.errors import Invalid, NotFound, TooLarge, Unavailable
from gsv.services.calendar import jobs
from gsv.services.calendar.worker import dav, editing
from gsv.services.calendar.worker.connecting import Connection, Response, expect
from gsv.services.calendar.worker.dav import Collection, digest
from gsv.services.calendar.worker.series import MARGIN, Series, Viewer, parse, split

_MOST_EVENTS, _MOST_PROBLEMS = 20_000, 6
_GONE = "There is no such event. `calendar list` shows those that there are."
_STAMP = re.compile(rb"\nDTSTAMP:\w+\r?(?=\n\w)")

_downloaded: dict[URL, Response] = {}
_seen: dict[str, tuple[Collection, URL]] = {}  # by the hash in an id; it spares a search of every calendar


def _viewer(login: jobs.Login, collection: Collection | None) -> Viewer:
    is_one = collection is None or (len(login.settings.calendars) == 1 and collection.name in login.settings.calendars)
    name = login.name if is_one or not collection else f"{login.name}/{collection.name}"
    return Viewer(login.name, name, login.user, ZoneInfo(login.zone), collection is None)


@lru_cache(maxsize=1)
def _feed(data: bytes) -> dict[str, Series]:
    if b"BEGIN:VCALENDAR" not in data[:1000].upper():
        raise Invalid("That address gives no calendar. Use an .ics address, or for CalDAV give a user name.")
    return split(parse(data))


@lru_cache(maxsize=1000)
def _for_reading(data: bytes) -> Series:
    return Series(parse(data))


async def _subscription(server: Connection) -> dict[str, Series]:
    """Asks every time, since an old copy could offer a taken hour, but downloads and parses only what has changed."""
    last, headers = _downloaded.get(server.url), {}
    if last and last.etag:
        headers["If-None-Match"] = last.etag
    elif last and last.modified:
        headers["If-Modified-Since"] = last.modified
    response = await server.request("GET", server.url, headers=headers)
    if not (last and response.status == 304):
        # Some servers stamp each event with the time of the download.
        last = _downloaded[server.url] = response._replace(body=_STAMP.sub(b"", expect(response, 200).body))
    return _feed(last.body)


async def check(server: Connection) -> jobs.Settings:
    if server.login.settings.kind == "subscription" or not (url := await dav.discover(server)):
        if server.login.settings.kind == "caldav" and not server.url.path.endswith(".ics"):
            raise Invalid(f"No CalDAV server was found at that address on {server.url.host}. Ask the provider for it.")
        await _subscription(server)
        return jobs.Settings(server.login.settings.url, "subscription", [])
    if not (found := await dav.collections(server, url)):
        raise NotFound(f"{server.login.user} has no calendar on {url.host}. Make one there first.")
    # The password goes to the stored address, so that must not become a host which the server merely named.
    if not server.is_own(url):
        raise Invalid(f"{server.url.host} keeps its calendars on {url.host}. Add that address instead.")
    return jobs.Settings(str(url), "caldav", [it.name for it in found[:100]])


async def _collections(server: Connection, name: str | None) -> list[Collection]:
    found, source = await dav.collections(server, server.url), server.login.name
    if (wanted := (name or source).strip().lower()) == source:
        return found
    if named := [it for it in found if wanted in (it.name.lower(), f"{source}/{it.name.lower()}")]:
        return named
    raise NotFound(f"{source} has no calendar {name!r}. It has: {', '.join(server.login.settings.calendars)}.")


async def list_events(server: Connection, job: jobs.List) -> jobs.Listed:
    found: list[tuple[str, Viewer, Series | bytes]] = []
    if server.login.settings.kind == "subscription":
        viewer = _viewer(server.login, None)
        found += [(digest(uid), viewer, series) for uid, series in (await _subscription(server)).items()]
    else:
        for collection in await _collections(server, job.calendar):
            for url, data in await dav.between(server, collection, job.start - MARGIN, job.end + MARGIN):
                _seen[digest(url.path)] = collection, url
                found.append((digest(url.path), _viewer(server.login, collection), data))
    listed = jobs.Listed([], [])
    for resource, viewer, stored in found:
        try:
            series = _for_reading(stored) if isinstance(stored, bytes) else stored
            occurrences = series.between(job.start, job.end, viewer.zone)
            listed.events += [series.described(it, resource, viewer) for it in occurrences]
            if occurrences and series.has_unknown_zone:
                doubt = f"The event {listed.events[-1].id} names an unknown time zone, so its time may be wrong."
                listed.unreadable.append(doubt)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            # The error's own text would quote the event, and so bring outside content in unmarked.
            listed.unreadable.append(f"An event in {viewer.source} is malformed ({type(error).__name__}).")
        del listed.unreadable[_MOST_PROBLEMS:]
        if len(listed.events) > _MOST_EVENTS:
            raise TooLarge(f"That period has over {_MOST_EVENTS:,} events. Ask for a shorter one.")
    return listed


def _uids(event: calendar.Event) -> Iterator[str]:
    """The same event gets the same address, so adding it again finds it. The later ones serve once it has changed."""
    same = f"{event.title} {event.start} {event.end} {event.repeats} {event.location} {event.notes} {event.busy}"
    return (f"gsv-{digest(same)}{digest(f'{number} {same}')}" for number in itertools.count())


async def _plan_addition(server: Connection, args: calendar.Add, now: datetime) -> jobs.Planned:
    series = editing.new(args, ZoneInfo(server.login.zone), now)
    if not (writable := [it for it in await _collections(server, args.calendar) if it.writable]):
        raise Invalid("That calendar can only be read. `calendar sources` lists the others.")
    viewer = _viewer(server.login, writable[0])
    for uid in itertools.islice(_uids(series.described(series.master, "", viewer)), 50):
        url = writable[0].url / f"{uid}.ics"
        _seen[digest(url.path)] = writable[0], url
        event = series.described(series.master, digest(url.path), viewer)
        response = expect(await server.request("GET", url), 200, 404)
        if response.status == 404:
            series.master.add("UID", uid)
            return jobs.Planned(jobs.Write(str(url), None, editing.encoded(series)), event)
        if (there := Series(parse(response.body))).described(there.master, digest(url.path), viewer) == event:
            return jobs.Planned(None, event)
    raise Unavailable("That event has been added and changed too often. Give it another title.")


async def _locate(server: Connection, resource: str) -> tuple[Collection, URL]:
    if resource in _seen and _seen[resource][1].origin() == server.url.origin():
        return _seen[resource]
    for collection in await _collections(server, None):
        for url in await dav.members(server, collection):
            if digest(url.path) == resource and url.path.rstrip("/") != collection.url.path.rstrip("/"):
                return collection, url
    raise NotFound(_GONE)


async def plan(server: Connection, job: jobs.Plan) -> jobs.Planned:
    now = datetime.fromtimestamp(job.now_ms // 1000, UTC)
    if server.login.settings.kind == "subscription":
        raise Invalid(f"{server.login.name} is a subscription, which can only be read.")
    if job.add:
        return await _plan_addition(server, job.add, now)
    args = job.update or job.remove
    assert args
    id_ = jobs.Id.parse(args.id)
    collection, url = await _locate(server, id_.resource)
    response = expect(await server.request("GET", url), 200, 404)
    if response.status == 404:
        raise NotFound(_GONE)
    if not response.etag:
        raise Unavailable("The server gives events no version, so a change could overwrite someone else's.")
    series, viewer = Series(parse(response.body)), _viewer(server.login, collection)
    choices = "--this for this occurrence, " + "--following for it and all later ones, " * bool(job.remove)
    editing.check_scope(series, id_.occurrence, args.scope, f"{choices}or --series for all of them")
    if series.has_unknown_zone and (job.update or (series.rule and args.scope != "series")):
        raise Invalid("That event names an unknown time zone, so only its own program can change it rightly.")
    found = editing.occurrence(series, id_.occurrence, viewer.zone)
    before = series.described(found, id_.resource, viewer)
    if isinstance(args, calendar.Remove):
        is_left = editing.remove(series, found, args.scope, viewer.zone, now)
        return jobs.Planned(jobs.Write(str(url), response.etag, editing.encoded(series) if is_left else None), before)
    if args.scope == "following":
        raise Invalid("End the series with `calendar remove ID --following`, and add a new one.")
    if args == calendar.Update(id=args.id, scope=args.scope):
        raise Invalid("Say what to change, such as --title, --start or --location.")
    after = series.described(editing.update(series, found, args, viewer.zone, now), id_.resource, viewer)
    return jobs.Planned(jobs.Write(str(url), response.etag, editing.encoded(series)), after, before)
