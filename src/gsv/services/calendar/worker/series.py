"""An event with its exceptions, and its occurrences as a person in one time zone sees them."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import recurring_ical_events
from icalendar import Calendar

from gsv.protocol import calendar
from gsv.services.calendar.jobs import Id, When
from gsv.services.calendar.times import DAY, instant, shown

Component = Any  # icalendar's properties have no useful types

MARGIN = 2 * DAY  # servers and the library place whole days and times without a zone in UTC, or in a zone of their own
_NOTES_CHARS = 20_000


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
    return Calendar.from_ical(text.strip().encode())


def several(value: Any) -> list[Any]:
    """A property is a list only where it occurs more than once."""
    return [] if value is None else value if isinstance(value, list) else [value]


def stamp(when: When) -> str:
    if not isinstance(when, datetime):
        return f"{when:%Y%m%d}"
    return f"{when.astimezone(UTC):%Y%m%dT%H%M%SZ}" if when.tzinfo else f"{when:%Y%m%dT%H%M%S}"


def _address(value: object) -> str:
    return str(value or "").lower().removeprefix("mailto:")


def split(feed: Component) -> dict[str, "Series"]:
    """Takes a subscription apart by UID, so that a broken event hides no other."""
    parts: dict[str, Component] = defaultdict(Calendar)
    for number, event in enumerate(feed.events):
        part = parts[str(event.get("UID", number))]
        part.add_component(event)
        if "X-WR-TIMEZONE" in feed:
            part["X-WR-TIMEZONE"] = feed["X-WR-TIMEZONE"]
    return {uid: Series(part) for uid, part in parts.items()}


class Series:
    def __init__(self, document: Component) -> None:
        self.document = document
        self.master: Component = next((it for it in document.events if "RECURRENCE-ID" not in it), None)
        self.exceptions = {stamp(it["RECURRENCE-ID"].dt): it for it in document.events if "RECURRENCE-ID" in it}

    @cached_property
    def rule(self) -> str:
        rules = [it.to_ical().decode() for it in several((self.master or {}).get("RRULE"))]
        return " ".join(rules) or ("on set dates" if self.exceptions or "RDATE" in self.master else "")

    @cached_property
    def _query(self) -> Any:
        if "SECONDLY" in self.rule or "MINUTELY" in self.rule:
            raise ValueError("it repeats more often than hourly")
        return recurring_ical_events.of(self.document)

    def between(self, start: datetime, end: datetime, zone: ZoneInfo) -> list[Component]:
        found = []
        for it in self._query.between(start - MARGIN, end + MARGIN):
            begins, ends = instant(it.start, zone), instant(it.end, zone)
            if begins < end and (ends > start or begins >= start) and str(it.get("STATUS")).upper() != "CANCELLED":
                found.append(it)
        return found

    def described(self, it: Component, resource: str, viewer: Viewer) -> calendar.Event:
        due = it["RECURRENCE-ID"].dt if "RECURRENCE-ID" in it else it.start
        guests, organizer, me = several(it.get("ATTENDEE")), _address(it.get("ORGANIZER")), viewer.user.lower()
        declined = any(_address(guest) == me and guest.params.get("PARTSTAT") == "DECLINED" for guest in guests)
        start = instant(it.start, viewer.zone)
        return calendar.Event(
            id=str(Id(viewer.source, resource, stamp(due) if self.rule else "")),
            title=str(it.get("SUMMARY", ""))[:1000],
            start=shown(start, viewer.zone),
            end=shown(max(start, instant(it.end, viewer.zone)), viewer.zone),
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
