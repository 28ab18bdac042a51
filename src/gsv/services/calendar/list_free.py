"""Reading calendars. An event that someone else wrote marks the run; free time shows nobody's words."""

import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from gsv.kernel.caller import Caller
from gsv.kernel.config.settings import person_zone
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.protocol import calendar
from gsv.protocol.calls import Result
from gsv.protocol.errors import SyscallError, Unavailable
from gsv.services.calendar import jobs, sources, times

table = Table()


async def _clock(kernel: Kernel, caller: Caller) -> tuple[ZoneInfo, datetime]:
    return await kernel.db.read(lambda tx: (person_zone(tx, caller.owner), datetime.fromtimestamp(tx.now // 1000, UTC)))


async def _events(kernel: Kernel, caller: Caller, job: jobs.List) -> tuple[list[calendar.Event], list[SyscallError]]:
    """Raises if no source answers."""
    chosen = await kernel.db.read(lambda tx: sources.chosen(tx, caller.owner.uid, job.calendar))
    asked = (sources.ask(kernel, it, job, jobs.Listed) for it in chosen)
    events, errors, failed = list[calendar.Event](), list[SyscallError](), 0
    for answer in await asyncio.gather(*asked, return_exceptions=True):
        if isinstance(answer, jobs.Listed):
            events += answer.events
            errors += map(Unavailable, answer.unreadable)
        elif isinstance(answer, SyscallError):
            errors.append(answer)
            failed += 1
        else:
            raise answer
    if failed == len(chosen):
        raise errors[0]
    return events, errors


def _span(event: calendar.Event) -> times.Span:
    return datetime.fromisoformat(event.start).astimezone(UTC), datetime.fromisoformat(event.end).astimezone(UTC)


def _matching(events: list[calendar.Event], query: str) -> list[calendar.Event]:
    def text(it: calendar.Event) -> str:
        return " ".join([it.title, it.location, it.notes, it.organizer, *it.attendees]).casefold()

    words = query.casefold().split()
    return sorted((it for it in events if all(word in text(it) for word in words)), key=_span)


@table.task(changes=False, subject=lambda args: args.query)
async def list_events(kernel: Kernel, caller: Caller, args: calendar.List) -> Finish:
    zone, now = await _clock(kernel, caller)
    start, end = (times.instant(it, zone) for it in times.period(args, zone, now))
    events, errors = await _events(kernel, caller, jobs.List(start, end, args.calendar))
    found = await asyncio.to_thread(_matching, events, args.query)
    period = (times.shown(start, zone), times.shown(end, zone), zone.key)
    result = calendar.ListResult(found[: args.limit], len(found), *period, [it.problem for it in errors])

    def finish(ctx: Context) -> Result:
        sources.note_reading(ctx, result.events)
        return result

    return finish


@table.task(changes=False)
async def free(kernel: Kernel, caller: Caller, args: calendar.Free) -> Finish:
    zone, now = await _clock(kernel, caller)
    first, last = times.period(args, zone, now)
    has_times = isinstance(first, datetime) and isinstance(last, datetime) and last - first < times.DAY
    daily = times.hours(args.hours or ("0-24" if has_times else "9-17"))
    start, end = times.instant(first, zone), times.instant(last, zone)
    if start < now < end:
        start = now + timedelta(seconds=-now.timestamp() % 300)
    events, errors = await _events(kernel, caller, jobs.List(start, max(start, end), args.calendar))
    if errors:
        raise Unavailable(
            f"Free time is not known while part of the calendar cannot be read. {errors[0].message}"
            " `calendar list` shows what can be read, and `--calendar NAME` asks only one."
        )

    def slots() -> list[calendar.Slot]:
        open_ = times.windows((start, end), daily, zone, weekdays_only=args.weekdays_only)
        found = times.free(open_, (_span(it) for it in events if it.busy), timedelta(milliseconds=args.duration_ms))
        return [calendar.Slot(times.shown(begins, zone), times.shown(ends, zone)) for begins, ends in found]

    result = calendar.FreeResult(await asyncio.to_thread(slots), zone.key)
    return lambda ctx: result
