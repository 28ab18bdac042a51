"""Days, moments and periods as people type them, and the free time between events."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from gsv.protocol import calendar
from gsv.protocol.errors import Invalid
from gsv.services.calendar.jobs import When
from gsv.services.schedules.typed_times import NoTimeOfDay, parse_moment

Span = tuple[datetime, datetime]  # in UTC, since Python compares times of one zone by the wall clock

DAY = timedelta(1)
_LONGEST = timedelta(3660)
_FROM_NOW = re.compile(r"\b(today|tonight|tomorrow|tmrw?|yesterday|this|in|after|later|now)\b")
_HOURS = re.compile(r"(\d\d?)(?:[:.]([0-5]\d))?([ap]m)?(?:-|to|\u2013)(\d\d?)(?:[:.]([0-5]\d))?([ap]m)?")


def instant(when: When, zone: ZoneInfo) -> datetime:
    """A day begins at the person's midnight, and a time without a zone is in theirs."""
    at = when if isinstance(when, datetime) else datetime.combine(when, time())
    return (at if at.tzinfo else at.replace(tzinfo=zone)).astimezone(UTC)


def shown(when: When, zone: ZoneInfo) -> str:
    return instant(when, zone).astimezone(zone).isoformat(timespec="seconds")


def read(typed: str, zone: ZoneInfo, now: datetime, after: When | None = None) -> When:
    """What is left out is the next to come after `after`, so "15:00" can end an event on its own day."""
    text = typed.strip().lower()
    if text == "now":
        return now.astimezone(zone)
    is_from_now = bool(_FROM_NOW.search(text))
    base = (now if is_from_now or after is None else instant(after, zone)).astimezone(zone)
    midnight = datetime.combine(base.date(), time(), UTC)
    try:
        at_ms = parse_moment(typed, zone, int(base.timestamp() * 1000))
    except NoTimeOfDay:
        # A day is read in UTC, where every midnight exists, and from the day before, so that today's name means today.
        day_ms = parse_moment(
            typed, ZoneInfo("UTC"), int(midnight.timestamp() * 1000) - (not is_from_now), needs_time=False
        )
        return datetime.fromtimestamp(day_ms / 1000, UTC).date()
    return datetime.fromtimestamp(at_ms // 1000, zone)


def _named_days(text: str, today: date) -> tuple[date, date] | None:
    """Reads "next week" and its like. The second day is the one after the last."""
    if not (found := re.fullmatch(r"(?:(this|next|last) )?(week|weekend|month)", " ".join(text.lower().split()))):
        return None
    ahead = {"next": 1, "last": -1}.get(found[1], 0)
    if found[2] == "month":
        months = today.year * 12 + today.month - 1 + ahead
        return date(months // 12, months % 12 + 1, 1), date((months + 1) // 12, (months + 1) % 12 + 1, 1)
    monday = today + timedelta(7 * ahead - today.weekday())
    return monday + timedelta(5 if found[2] == "weekend" else 0), monday + timedelta(7)


def period(args: calendar.Period, zone: ZoneInfo, now: datetime) -> tuple[When, When]:
    if args.end and args.days:
        raise Invalid("Give the last day or the number of days, not both.")
    today = now.astimezone(zone).date()
    named = _named_days(args.start or "", today)
    start = named[0] if named else read(args.start or "today", zone, now)
    end: When = named[1] if named and not args.days else start + timedelta(args.days or 7)
    if args.end and (named_end := _named_days(args.end, today)):
        end = named_end[1]
    elif args.end:
        end = read(args.end, zone, now, start)
        end = end if isinstance(end, datetime) else end + DAY
    if not timedelta(0) < instant(end, zone) - instant(start, zone) <= _LONGEST + DAY:
        raise Invalid(f"A period must end after it begins, and within ten years. This one begins {shown(start, zone)}.")
    return start, end


def hours(typed: str) -> tuple[timedelta, timedelta]:
    """Returns the two times of day, from midnight by the wall clock."""
    if found := _HOURS.fullmatch(typed.lower().replace(" ", "")):
        first, last = (
            timedelta(hours=int(hour) % 12 + 12 * (half == "pm") if half else int(hour), minutes=int(minute or 0))
            for hour, minute, half in (found.groups()[:3], found.groups()[3:])
        )
        noon = DAY / 2
        if last <= first <= noon and not found[6]:  # 9-5
            last += noon
        elif found[6] == "pm" and not found[3] and first + noon < last:  # 1-5pm
            first += noon
        if first < last <= DAY:
            return first, last
    raise Invalid(f"{typed!r} is not a part of one day. Write it as 9:00-17:00, or 0-24 for all of it.")


def windows(within: Span, daily: tuple[timedelta, timedelta], zone: ZoneInfo, *, weekdays_only: bool) -> list[Span]:
    day, found = datetime.combine(within[0].astimezone(zone).date(), time()), list[Span]()
    while instant(day, zone) < within[1]:
        start, end = max(instant(day + daily[0], zone), within[0]), min(instant(day + daily[1], zone), within[1])
        if start < end and not (weekdays_only and day.weekday() > 4):
            found.append((found.pop()[0] if found and found[-1][1] >= start else start, end))
        day += DAY
    return found


def free(open_: list[Span], busy: Iterable[Span], least: timedelta) -> Iterator[Span]:
    ahead = sorted((it for it in busy if it[0] < it[1]), reverse=True)
    taken_until = datetime.min.replace(tzinfo=UTC)
    for start, end in open_:
        while ahead and ahead[-1][0] < end:
            begins, ends = ahead.pop()
            if begins - max(start, taken_until) >= least:
                yield max(start, taken_until), begins
            taken_until = max(taken_until, ends)
        if end - max(start, taken_until) >= least:
            yield max(start, taken_until), end
