"""Syscalls for a person's calendars, over CalDAV and from .ics subscriptions. Times are given as people type them."""

from typing import Annotated, Literal

from msgspec import Meta, field

from gsv.protocol.calls import Arguments, Call, Label, Record, Result
from gsv.protocol.remedies import Problem

Line = Annotated[str, Meta(max_length=1000)]
Length = Annotated[int, Meta(ge=60_000, le=366 * 86_400_000)]
Scope = Literal["this", "following", "series"]


class SourceInfo(Record):
    name: str
    kind: Literal["caldav", "subscription"]
    host: str  # the rest of a subscription's address is as good as a password
    user: str
    calendars: list[str]  # as of the last test


class SourceResult(Result):
    source: SourceInfo


class AddSource(Call[SourceResult]):
    """Add a CalDAV account or an .ics subscription, once its server has answered."""

    syscall = "calendar.source.add"
    name: Label
    url: Line
    user: Label = ""
    password: Line = ""
    replace: bool = False


class SourcesResult(Result):
    sources: list[SourceInfo]


class Sources(Call[SourcesResult]):
    """List the caller's calendar accounts and subscriptions, without their passwords."""

    syscall = "calendar.source.list"


class CheckSource(Call[SourceResult]):
    """Connect to a source, and list its calendars anew."""

    syscall = "calendar.source.test"
    name: Label


class RemoveSource(Call[Result]):
    """Forget a source and its password. Its events stay on the server."""

    syscall = "calendar.source.remove"
    name: Label


class Event(Record):
    id: str  # that of one occurrence, if the event repeats
    title: str
    start: str  # ISO 8601, in the person's time zone
    end: str  # for a whole day, the midnight after it
    all_day: bool
    calendar: str
    location: str
    notes: str
    repeats: str  # the rule, or empty
    busy: bool
    organizer: str
    attendees: list[str]
    outside: bool  # it comes from a subscription, or from someone else's invitation


class ListResult(Result):
    events: list[Event]
    total: int
    start: str
    end: str
    timezone: str
    problems: list[Problem] = []  # of the sources and events that could not be read


class Period(Arguments):
    start: Label | None = field(name="from", default=None)  # by default, today
    end: Label | None = field(name="to", default=None)  # a day is included
    days: Annotated[int, Meta(ge=1, le=3660)] | None = None  # in place of `to`; by default, 7
    calendar: Label | None = None  # a source or one of its calendars; by default, all


class List(Call[ListResult], Period):
    """List the events of a period, earliest first, with each occurrence of those that repeat."""

    syscall = "calendar.list"
    query: Line = ""  # words that must all occur
    limit: Annotated[int, Meta(ge=1, le=5000)] = 200


class Slot(Record):
    start: str
    end: str


class FreeResult(Result):
    slots: list[Slot]
    timezone: str


class Free(Call[FreeResult], Period):
    """List the free stretches of a period. It fails if any calendar cannot be read."""

    syscall = "calendar.free"
    duration_ms: Length = 30 * 60_000
    hours: Label | None = None  # of each day; by default 9:00-17:00, unless the period has times of its own
    weekdays_only: bool = False


class Details(Arguments):
    title: Line | None = None
    start: Label | None = None  # a day alone means the whole day
    end: Label | None = None  # a day is included
    duration_ms: Length | None = None
    location: Line | None = None
    notes: Annotated[str, Meta(max_length=20_000)] | None = None
    busy: bool | None = None


class EventResult(Result):
    event: Event
    existed: bool = False  # the same event had been added before


class Add(Call[EventResult], Details):
    """Add an event, of an hour unless told otherwise. Adding the same one again changes nothing."""

    syscall = "calendar.add"
    calendar: Label | None = None  # by default, the first that can be changed
    repeat: Label | None = None  # daily, weekdays, weekly, monthly, yearly or an RRULE
    until: Label | None = None
    count: Annotated[int, Meta(ge=1, le=10_000)] | None = None


class Update(Call[EventResult], Details):
    """Change the given fields of an event, and keep the rest. One that repeats needs `scope`: this or series."""

    syscall = "calendar.update"
    id: Label = ""
    scope: Scope | None = None


class Remove(Call[EventResult]):
    """Remove an event. One that repeats needs `scope`."""

    syscall = "calendar.remove"
    id: Label
    scope: Scope | None = None
