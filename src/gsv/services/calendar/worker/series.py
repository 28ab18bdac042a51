"""An event with its exceptions, and its occurrences as a person in one time zone sees them."""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from datetime import UTC, datetime, time
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import recurring_ical_events
from icalendar import Calendar
from icalendar.timezone import tzp

from gsv.protocol import calendar
from gsv.services.calendar.jobs import Id, When
from gsv.services.calendar.times import DAY, Span, instant, shown
from gsv.services.calendar.worker import zones

Component = Any  # icalendar's properties have no useful types

MARGIN = 2 * DAY  # servers and the library place whole days and times without a zone in UTC, or in a zone of their own
_NOTES_CHARS = 20_000
_LONGEST_UNKNOWN = 366 * DAY  # how long an event may last whose end cannot be read


class Viewer(NamedTuple):
    source: str
    calendar: str
    user: str
    zone: ZoneInfo
    is_subscription: bool = False


def parse(data: bytes) -> Component:
    try:
        text = data.replace(b"\r\n ", b"").decode("utf-8-sig")  # a line may be folded inside a character
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    tzp.use_zoneinfo()  # forgets other files' zones, since Outlook gives many of them one name
    document = Calendar.from_ical(text.strip().encode())
    for tzid, value in _without_zone(document):
        value.dt = value.dt.replace(tzinfo=zones.named(tzid))
    return document


def _without_zone(document: Component) -> Iterator[tuple[str, Component]]:
    """The times that name a zone which was not found. The library reads them as if they named none."""
    for event in document.events:
        for name in ("DTSTART", "DTEND", "RECURRENCE-ID", "EXDATE", "RDATE"):
            for line in several(event.get(name)):
                if "TZID" in line.params and not isinstance(line, str):  # a broken line stays text
                    for value in getattr(line, "dts", [line]):
                        if isinstance(value.dt, datetime) and not value.dt.tzinfo:
                            yield line.params["TZID"], value


def several(value: Any) -> list[Any]:
    """A property is a list only where it occurs more than once."""
    return [] if value is None else value if isinstance(value, list) else [value]


def stamp(when: When) -> str:
    if not isinstance(when, datetime):
        return f"{when:%Y%m%d}"
    return f"{when.astimezone(UTC):%Y%m%dT%H%M%SZ}" if when.tzinfo else f"{when:%Y%m%dT%H%M%S}"


def _address(value: object) -> str:
    return str(value or "").lower().removeprefix("mailto:")


def _span(event: Component, zone: ZoneInfo) -> Span:
    """Some programs end a whole day on the day that it starts."""
    least = event.start if isinstance(event.start, datetime) else event.start + DAY
    return instant(event.start, zone), max(instant(least, zone), instant(event.end, zone))


def _with_exact_ends(document: Component) -> Component:
    """The library ends a rule on its last day's first second, and reads an end without a zone as UTC."""
    document = deepcopy(document)
    for event in document.events:
        for rule in several(event.get("RRULE")):
            if "UNTIL" in rule and isinstance(event.start, datetime):
                last = rule["UNTIL"][0]
                last = last if isinstance(last, datetime) else datetime.combine(last, time(23, 59, 59))
                if event.start.tzinfo and not last.tzinfo:
                    last = last.replace(tzinfo=event.start.tzinfo).astimezone(UTC)
                rule["UNTIL"] = [last]
    return document


def split(feed: Component) -> dict[str, "Series"]:
    """Takes a subscription apart by UID, so that a broken event hides no other."""
    parts: dict[str, Component] = defaultdict(Calendar)
    versions: dict[tuple[str, str], list[object]] = {}
    for number, event in enumerate(feed.events):
        uid, facts = str(event.get("UID", "")), [event.get(it) for it in ("SUMMARY", "DTSTART", "DTEND")]
        version = uid, str(event.get("SEQUENCE", 0))
        # Some feeds give no UID, or the same one to different events.
        is_apart = not uid or ("RECURRENCE-ID" not in event and versions.setdefault(version, facts) != facts)
        part = parts[f"{uid}\n{number}" if is_apart else uid]
        part.add_component(event)
        if "X-WR-TIMEZONE" in feed:
            part["X-WR-TIMEZONE"] = feed["X-WR-TIMEZONE"]
    return {uid: Series(part) for uid, part in parts.items()}


class Series:
    def __init__(self, document: Component) -> None:
        self.document = document
        self.master: Component = next((it for it in document.events if "RECURRENCE-ID" not in it), None)

    @cached_property
    def exceptions(self) -> dict[str, Component]:
        return {stamp(it["RECURRENCE-ID"].dt): it for it in self.document.events if "RECURRENCE-ID" in it}

    @property
    def has_unknown_zone(self) -> bool:
        return any(_without_zone(self.document))

    @cached_property
    def rule(self) -> str:
        rules = [it.to_ical().decode() for it in several((self.master or {}).get("RRULE"))]
        return " ".join(rules) or ("on set dates" if self.exceptions or "RDATE" in self.master else "")

    @cached_property
    def _query(self) -> Any:
        if "SECONDLY" in self.rule or "MINUTELY" in self.rule:
            raise ValueError("it repeats more often than hourly")
        return recurring_ical_events.of(_with_exact_ends(self.document) if "UNTIL" in self.rule else self.document)

    @cached_property
    def _bounds(self) -> Span | None:
        """Roughly when a single event is, so that it costs nothing, and spoils nothing, at other times."""
        if self.rule or len(self.document.events) > 1:
            return None
        start = instant(self.master["DTSTART"].dt, ZoneInfo("UTC"))
        try:
            end = instant(self.master.end, ZoneInfo("UTC"))
        except ValueError:  # the query reports it, for the periods that it may concern
            return start, start + _LONGEST_UNKNOWN
        return min(start, end), max(start, end)

    def between(self, start: datetime, end: datetime, zone: ZoneInfo) -> list[Component]:
        if self._bounds and (self._bounds[0] > end + MARGIN or self._bounds[1] < start - MARGIN):
            return []
        found = []
        for it in self._query.between(start - MARGIN, end + MARGIN):
            begins, ends = _span(it, zone)
            if begins < end and (ends > start or begins >= start) and str(it.get("STATUS")).upper() != "CANCELLED":
                found.append(it)
        return found

    def described(self, it: Component, resource: str, viewer: Viewer) -> calendar.Event:
        due = it["RECURRENCE-ID"].dt if "RECURRENCE-ID" in it else it.start
        guests, organizer, me = several(it.get("ATTENDEE")), _address(it.get("ORGANIZER")), viewer.user.lower()
        declined = any(_address(guest) == me and guest.params.get("PARTSTAT") == "DECLINED" for guest in guests)
        start, end = _span(it, viewer.zone)
        return calendar.Event(
            id=str(Id(viewer.source, resource, stamp(due) if self.rule else "")),
            title=str(it.get("SUMMARY", ""))[:1000],
            start=shown(start, viewer.zone),
            end=shown(end, viewer.zone),
            all_day=not isinstance(it.start, datetime),
            calendar=viewer.calendar,
            location=str(it.get("LOCATION", ""))[:1000],
            notes=str(it.get("DESCRIPTION", ""))[:_NOTES_CHARS],
            repeats=self.rule,
            busy=str(it.get("TRANSP")).upper() != "TRANSPARENT" and not declined,
            organizer=organizer,
            attendees=[_address(guest) for guest in guests[:100]],
            # An invitation can name anyone as its organizer, the person included.
            outside=viewer.is_subscription or bool(organizer or guests),
        )
