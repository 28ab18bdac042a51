"""Makes and changes events in memory. Whatever is not asked for stays as it was read."""

import re
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from icalendar import Calendar, Event, vRecur

from gsv.protocol import calendar
from gsv.protocol.errors import Invalid, NotFound
from gsv.services.calendar.jobs import When
from gsv.services.calendar.times import DAY, instant, read
from gsv.services.calendar.worker.series import MARGIN, Component, Series, several, stamp

_RULES = {word: f"FREQ={word}" for word in ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")}
_RULES |= {"WEEKDAYS": "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "BIWEEKLY": "FREQ=WEEKLY;INTERVAL=2"}
_TIME_ALONE = re.compile(r"(?i)(at )?(noon|\d\d?([:.]\d\d){0,2} ?([ap]\.?m\.?)?)")


def _set(event: Component, name: str, value: object) -> None:
    event.pop(name, None)
    if value != "":
        event.add(name, value)


def _set_times(event: Component, start: When, end: When) -> None:
    event.pop("DURATION", None)
    for name, at in (("DTSTART", start), ("DTEND", end)):
        # Of an hour that happens twice, a zone's name can only mean the first.
        _set(event, name, at.astimezone(UTC) if isinstance(at, datetime) and at.fold else at)


def _set_details(event: Component, args: calendar.Details) -> None:
    if args.title is not None and not args.title.strip():
        raise Invalid("The title is empty.")
    for name, text in (("SUMMARY", args.title), ("LOCATION", args.location), ("DESCRIPTION", args.notes)):
        if text is not None:
            lines = ("".join(it if it >= " " else " " for it in line) for line in text.strip().splitlines())
            _set(event, name, "\n".join(lines))
    if args.busy is not None:
        _set(event, "TRANSP", "OPAQUE" if args.busy else "TRANSPARENT")


def _touch(event: Component, now: datetime, *, is_moved: bool) -> None:
    _set(event, "DTSTAMP", now)
    _set(event, "LAST-MODIFIED", now)
    if is_moved:
        _set(event, "SEQUENCE", int(event.get("SEQUENCE", 0)) + 1)


def _times(args: calendar.Details, old: Component, zone: ZoneInfo, now: datetime) -> tuple[When, When]:
    """A moved event keeps its length, and its day or its time of day if only the other is given."""
    if args.end and args.duration_ms:
        raise Invalid("Give the end or the duration, not both.")
    was = old and (instant(old.start, zone).astimezone(zone) if isinstance(old.start, datetime) else old.start)
    start: When = was
    if args.start:
        start = read(args.start, zone, now)
        if old and _TIME_ALONE.fullmatch(args.start.strip()):
            start = read(args.start, zone, now, was.date() if isinstance(was, datetime) else was)
        if isinstance(was, datetime) and not isinstance(start, datetime):
            start = datetime.combine(start, was.time(), zone)
    is_timed = isinstance(start, datetime)
    length = timedelta(hours=1) if is_timed else DAY
    if old and isinstance(was, datetime) == is_timed:
        length = instant(old.end, zone) - instant(old.start, zone) if is_timed else max(old.end - old.start, DAY)
    length = timedelta(milliseconds=args.duration_ms) if args.duration_ms else length
    end = (instant(start, zone) + length).astimezone(zone) if is_timed else start + length
    if args.end:
        end = read(args.end, zone, now, start)
        end = end if isinstance(end, datetime) else end + DAY
    if isinstance(end, datetime) != is_timed or (not is_timed and length % DAY):
        raise Invalid("Give a time of day for both the start and the end, or for whole days neither.")
    if instant(end, zone) < instant(start, zone) or (end == start and not is_timed):
        raise Invalid(f"The event would end before it starts, at {start}.")
    return start, end


def _rule(args: calendar.Add, start: When, zone: ZoneInfo, now: datetime) -> vRecur:
    typed = (args.repeat or "").strip().upper().removeprefix("RRULE:")
    wrong = Invalid(f"Repeat {', '.join(_RULES).lower()}, or by a rule such as FREQ=WEEKLY;BYDAY=MO,TH.")
    try:
        rule: vRecur = vRecur.from_ical(_RULES.get(typed, typed))
    except ValueError as error:
        raise wrong from error
    if not rule.get("FREQ") or rule["FREQ"][0] not in _RULES or min(rule.get("INTERVAL", [1])) < 1:
        raise wrong
    if args.count:
        rule["COUNT"] = [args.count]
    if args.until:
        last = read(args.until, zone, now, start)
        if not isinstance(start, datetime):
            rule["UNTIL"] = [last.date() if isinstance(last, datetime) else last]
        else:
            rule["UNTIL"] = [instant(last, zone) if isinstance(last, datetime) else _before(last + DAY, zone)]
    if "COUNT" in rule and "UNTIL" in rule:
        raise Invalid("Give the last day or the number of times, not both.")
    return rule


def _before(when: When, zone: ZoneInfo) -> datetime:
    return instant(when, zone) - timedelta(seconds=1)


def new(args: calendar.Add, zone: ZoneInfo, now: datetime) -> Series:
    """The caller gives it a UID."""
    if not (args.title and args.start):
        raise Invalid("An event needs a title and a start, as in `calendar add Lunch --start 'tomorrow 12:00'`.")
    event, document = Event(), Calendar()
    _set_details(event, args)
    _set_times(event, *_times(args, None, zone, now))
    _touch(event, now, is_moved=False)
    if args.repeat or args.until or args.count:
        event.add("RRULE", _rule(args, event.start, zone, now))
    document.add("VERSION", "2.0")
    document.add("PRODID", "-//gsv//calendar//EN")
    document.add_component(event)
    start = instant(event.start, zone)
    if not any(it.start == event.start for it in Series(document).between(start, start + DAY, zone)):
        raise Invalid("The event would not take place at its start. Check when its repeats end.")
    return Series(document)


def occurrence(series: Series, due: str, zone: ZoneInfo) -> Component:
    if not series.rule or not due:
        return series.master or next(iter(series.exceptions.values()))
    if due in series.exceptions:
        return series.exceptions[due]
    day = datetime.strptime(due[:8], "%Y%m%d").replace(tzinfo=UTC)
    for it in series.between(day - MARGIN, day + MARGIN, zone):
        if stamp(it["RECURRENCE-ID"].dt) == due:
            return it
    raise NotFound("The series has no such occurrence any more. `calendar list` shows those that it has.")


def check_scope(series: Series, due: str, scope: calendar.Scope | None, allowed: str) -> None:
    if not series.rule:
        return
    if scope is None:
        raise Invalid(f"That event repeats. Say which is meant: {allowed}.")
    if scope != "series" and not due:
        raise Invalid("That id names the whole series. Take one occurrence's from `calendar list`.")
    if scope != "series" and any("RANGE" in it["RECURRENCE-ID"].params for it in series.exceptions.values()):
        raise Invalid("That series was changed from one date on, in a way that only its own program can edit.")


def _like(when: When, model: When, zone: ZoneInfo) -> When:
    """An event keeps its own zone, which decides how it follows the clocks."""
    if not (isinstance(when, datetime) and isinstance(model, datetime)):
        return when
    at = instant(when, zone)
    return at.astimezone(model.tzinfo) if model.tzinfo else at.astimezone(zone).replace(tzinfo=None)


def update(series: Series, found: Component, args: calendar.Update, zone: ZoneInfo, now: datetime) -> Component:
    """Returns the occurrence as it is afterwards."""
    is_moved = bool(args.start or args.end or args.duration_ms)
    start, end = (_like(it, found.start, zone) for it in _times(args, found, zone, now))
    if series.rule and args.scope == "series":
        if is_moved:
            _move_series(series, found, start, end, zone)
        for each in series.document.events:
            _set_details(each, args)
            _touch(each, now, is_moved=is_moved)
        changed = deepcopy(found)
        if is_moved:
            changed.pop("RECURRENCE-ID", None)
    elif any(found is it for it in series.document.events):
        changed = found
    else:
        changed = deepcopy(series.master)
        for name in ("RRULE", "RDATE", "EXDATE", "EXRULE"):
            changed.pop(name, None)
        changed.add("RECURRENCE-ID", found["RECURRENCE-ID"].dt)
        _set_times(changed, found.start, found.end)
        series.document.add_component(changed)
    if is_moved:
        _set_times(changed, start, end)
    _set_details(changed, args)
    _touch(changed, now, is_moved=is_moved)
    return changed


def _move_series(series: Series, found: Component, start: Any, end: Any, zone: ZoneInfo) -> None:
    """Changes the time of day. What refers to an occurrence by its time moves along, or it would come loose."""
    master, old = series.master, found.start
    if not master or any(found is it for it in series.exceptions.values()):
        raise Invalid("That occurrence differs from its series. Use the id of a regular one.")
    is_plain = "RDATE" not in master and not any(part in series.rule for part in ("BYHOUR", "BYMINUTE", "HOURLY"))
    if not is_plain or type(start) is not type(old) or start.timetuple()[:3] != old.timetuple()[:3]:
        raise Invalid(
            "A series can only move to another time on the same days. For other days, end it with"
            " `calendar remove ID --following`, and add a new one."
        )
    shift = start - old  # by the wall clock, since both are in one zone

    def moved(when: When) -> When:
        return _like(when, master.start, zone) + shift if isinstance(when, datetime) else when

    skipped = [moved(it.dt) for line in several(master.pop("EXDATE", None)) for it in line.dts]
    for when in skipped:
        master.add("EXDATE", when)
    for exception in series.exceptions.values():
        due = exception["RECURRENCE-ID"].dt
        if (exception.start, exception.end - exception.start) == (due, master.end - master.start):
            _set_times(exception, moved(due), moved(due) + (end - start))
        _set(exception, "RECURRENCE-ID", moved(due))
    for rule in several(master.get("RRULE")):
        if isinstance(last := rule.get("UNTIL", [None])[0], datetime) and isinstance(start, datetime):
            rule["UNTIL"] = [_like(moved(last), last, zone)]
    _set_times(master, master.start + shift, master.start + shift + (end - start))


def remove(series: Series, found: Component, scope: calendar.Scope | None, zone: ZoneInfo, now: datetime) -> bool:
    """Returns whether anything is left of the event."""
    if not series.rule or scope == "series":
        return False
    master, due = series.master, found["RECURRENCE-ID"].dt
    for exception in series.exceptions.values():
        other = exception["RECURRENCE-ID"].dt
        if stamp(other) == stamp(due) or (scope == "following" and instant(other, zone) > instant(due, zone)):
            series.document.subcomponents[:] = [it for it in series.document.subcomponents if it is not exception]
    if not master:
        return bool(series.document.events)
    due = _like(due, master.start, zone)
    if scope == "this":
        master.add("EXDATE", due)
    elif instant(due, zone) <= instant(master.start, zone):
        return False
    elif "RDATE" in master:
        raise Invalid("That series has single dates besides its rule. Remove them one by one, or the whole series.")
    else:
        is_zoned = isinstance(due, datetime) and due.tzinfo
        last = _before(due, zone) if is_zoned else due - (timedelta(seconds=1) if isinstance(due, datetime) else DAY)
        for rule in several(master.get("RRULE")):
            rule.pop("COUNT", None)
            rule["UNTIL"] = [last]
    _touch(master, now, is_moved=True)
    return True


def encoded(series: Series) -> bytes:
    series.document.add_missing_timezones()
    data: bytes = series.document.to_ical()
    return data
