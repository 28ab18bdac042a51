"""When a schedule runs, as the fields of its form and as words."""

import re
from argparse import ArgumentTypeError
from calendar import day_name
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from gsv.base.clock import moment
from gsv.base.commands.sched.timing import interval_ms
from gsv.protocol import sched
from gsv.protocol.durations import format_duration
from gsv.protocol.errors import Invalid
from gsv.protocol.phrases import counted
from gsv.server.console.page_request import PageRequest

DAYS = {str(number % 7): name for number, name in enumerate(day_name, 1)}  # by cron's numbers, from Monday
_BY_NAME = {name[:3].upper(): number for number, name in DAYS.items()} | {"7": "0"}
_WEEKDAYS = ("1", "2", "3", "4", "5")
_UNITS = {"d": "day", "h": "hour", "m": "minute", "s": "second", "ms": "millisecond"}


@dataclass(frozen=True)
class Timing:
    timezone: str
    repeat: str = "daily"
    time: str = "08:00"
    days: tuple[str, ...] = ()
    date: str = "1"
    every: str = ""
    at: str = ""
    cron: str = ""
    filter: str = ""


def of(it: sched.ScheduleInfo) -> Timing:
    """Fills every field that the schedule tells, so that changing its days keeps its time."""
    blank = Timing(it.timezone)
    match it.expression:
        case sched.Every(every_ms=milliseconds):
            return replace(blank, repeat="every", every=_spelled(milliseconds))
        case sched.At(at_ms=int(at_ms)):
            at = moment(at_ms, ZoneInfo(it.timezone))
            return replace(blank, repeat="once", at=f"{at:%Y-%m-%d %H:%M}", time=f"{at:%H:%M}")
        case sched.OnMail(filter=wanted):
            return replace(blank, repeat="mail", filter=wanted)
        case sched.Cron(expr=fields):
            return _of_cron(replace(blank, repeat="cron", cron=fields))
    raise TypeError("A stored schedule has a fixed time.")


def _of_cron(timing: Timing) -> Timing:
    minute, hour, date, month, weekdays = timing.cron.split()
    if not (minute + hour).isdecimal():
        return timing
    timing = replace(timing, time=f"{int(hour):02}:{int(minute):02}")
    if month != "*":
        return timing
    if weekdays == "*":
        if date == "*":
            return replace(timing, repeat="daily")
        return (
            replace(timing, repeat="monthly", date=str(int(date))) if date.isdecimal() and int(date) <= 28 else timing
        )
    days = _days(weekdays) if date == "*" else ()
    return replace(timing, repeat="weekdays" if days == _WEEKDAYS else "weekly", days=days) if days else timing


def _days(field: str) -> tuple[str, ...]:
    """Returns none for a field with a step or another rarity."""
    numbered = re.sub("[A-Z]{3}", lambda name: _BY_NAME.get(name[0], "?"), field)
    if not re.fullmatch(r"[0-7](-[0-7])?(,[0-7](-[0-7])?)*", numbered):
        return ()
    named = {str(day % 7) for span in numbered.split(",") for day in range(int(span[0]), int(span[-1]) + 1)}
    return tuple(day for day in DAYS if day in named)


def _spelled(milliseconds: int) -> str:
    parts = re.findall(r"(\d+)([a-z]+)", format_duration(milliseconds))
    return " ".join(counted(int(count), _UNITS[unit]) for count, unit in parts)


def length_ms(typed: str, what: str) -> int:
    text = typed.strip().lower().removeprefix("every ")
    try:
        if not text.isdecimal():  # which would count milliseconds
            return interval_ms(text if text[:1].isdecimal() else f"1 {text}")
    except ArgumentTypeError as error:
        raise _no_length(what) from error
    raise _no_length(what)


def _no_length(what: str) -> Invalid:
    return Invalid(f"Give {what} as a number with its unit, such as 90 minutes, 2 hours or 1 day.")


def in_words(it: sched.ScheduleInfo, zone: str) -> str:
    """It names the schedule's time zone only where that is not `zone`, the reader's."""
    timing = of(it)
    match timing.repeat:
        case "every":
            return f"Every {re.sub(r'^1 (?=[a-z]+$)', '', timing.every)}"
        case "mail":
            return f"For each new mail: {timing.filter}" if timing.filter else "For each new mail"
        case "once":
            return "Once"
        case "daily" | "weekdays":
            words = f"{'Every day' if timing.repeat == 'daily' else 'On weekdays'} at {timing.time}"
        case "weekly":
            words = f"Every {', '.join(DAYS[day] for day in timing.days)} at {timing.time}"
        case "monthly":
            words = f"On day {timing.date} of every month at {timing.time}"
        case _:
            from cronsim import CronSim  # late: few schedules need it

            words = CronSim(timing.cron, moment(0)).explain()
    return words if it.timezone == zone else f"{words}, {it.timezone}"


def expression(request: PageRequest) -> sched.Expression:
    zone, repeat = request.trimmed("timezone") or None, request["repeat"]
    match repeat:
        case "every":
            return sched.Every(length_ms(request["every"], "the interval"))
        case "mail":
            return sched.OnMail(request.trimmed("filter"))
        case "cron":
            return sched.Cron(request.trimmed("cron"), zone)
        case "once":
            return sched.At(when=request.trimmed("at"), timezone=zone)
    if not (time := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", request.trimmed("time"))):
        raise Invalid("Give a time of day, such as 07:30.")
    ticked = ",".join(day for day in DAYS if request[f"day{day}"])
    if repeat == "weekly" and not ticked:
        raise Invalid("Tick at least one day.")
    if repeat == "monthly" and not 1 <= request.number("date") <= 28:
        raise Invalid("Give a day from 1 to 28, which every month has.")
    days = {
        "daily": "* * *",
        "weekdays": "* * 1-5",
        "weekly": f"* * {ticked}",
        "monthly": f"{request.trimmed('date')} * *",
    }
    if repeat not in days:
        raise Invalid("Choose when it runs.")
    return sched.Cron(f"{int(time[2])} {int(time[1])} {days[repeat]}", zone)


def is_same(wanted: sched.Expression, it: sched.ScheduleInfo) -> bool:
    """Saving other fields must neither restart an interval nor set off a time that has passed."""
    match wanted, it.expression:
        case sched.Every(every_ms=new), sched.Every(every_ms=old):
            return new == old
        case sched.At(when=typed, timezone=zone), sched.At():
            return (typed, zone) == (of(it).at, it.timezone)
    return wanted == it.expression
