"""What the kernel asks of a source's child, and what it gets back."""

import re
from datetime import date, datetime
from typing import Literal

from msgspec import Struct

from gsv.protocol import calendar
from gsv.protocol.errors import Invalid


class Settings(Struct):
    url: str  # once tested: a subscription, one calendar, or the folder of an account's calendars
    kind: Literal["caldav", "subscription"]
    calendars: list[str]


class Login(Struct):
    name: str
    user: str
    password: str
    settings: Settings
    allowed_private: frozenset[str]
    zone: str


class Id(Struct, frozen=True):
    source: str
    resource: str  # a hash of its address
    occurrence: str = ""  # when it was first due, as in RECURRENCE-ID

    def __str__(self) -> str:
        return f"{self.source}-{self.resource}" + (f"@{self.occurrence}" if self.occurrence else "")

    @classmethod
    def parse(cls, typed: str) -> "Id":
        if not (found := re.fullmatch(r"([a-z0-9_-]+)-([0-9a-f]{10})(?:@(\d{8}(?:T\d{6}Z?)?))?", typed.strip())):
            raise Invalid(f"{typed!r} is not an event's id. `calendar list` shows them.")
        return cls(found[1], found[2], found[3] or "")


class Check(Struct, tag=True):
    pass


class List(Struct, tag=True):
    start: datetime
    end: datetime
    calendar: str | None


class Listed(Struct):
    events: list[calendar.Event]
    unreadable: list[str]


class Plan(Struct, tag=True):
    """Works a change out, and writes nothing. It has one of the three."""

    now_ms: int
    add: calendar.Add | None = None
    update: calendar.Update | None = None
    remove: calendar.Remove | None = None


class Write(Struct, tag=True):
    url: str
    etag: str | None  # of the version that it replaces; None for a new event
    data: bytes | None  # None deletes


class Planned(Struct):
    write: Write | None  # None if the event exists already
    event: calendar.Event  # as it will be, or as it was if it is removed
    before: calendar.Event | None = None


Job = Check | List | Plan | Write
When = date | datetime


class Request(Struct):
    login: Login
    job: Job
