from argparse import Namespace
from typing import Any

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.text import one_line
from gsv.base.commands.values import duration_ms, positive
from gsv.protocol import calendar
from gsv.protocol.calendar_words import span, when

CALENDAR = Option("--calendar", metavar="NAME", help="a source or a calendar, from `calendar sources`")
_PERIOD = (
    Option("day", nargs="*", metavar="DAY", help="one day, as in tomorrow or 2027-03-14, or 'next week'"),
    Option("--from", "--start", dest="start", metavar="DATE", help="a day or a time (default: today)"),
    Option("--to", "--end", dest="end", metavar="DATE", help="the last day, which is included, or a time"),
    Option("--days", type=positive, metavar="N", help="in place of --to (default: 7)"),
    CALENDAR,
)


def _period(args: Namespace) -> dict[str, Any]:
    day = " ".join(args.day)
    if day and (args.start or args.end):
        raise UsageError("Give one day, or --from and --to.")
    end = day if day and not args.days else args.end
    return {"start": day or args.start, "end": end, "days": args.days, "calendar": args.calendar}


def _remarks(it: calendar.Event, *, in_full: bool) -> str:
    facts = ["repeats" * bool(it.repeats), "free" * (not it.busy), it.location and f"at {one_line(it.location, 100)}"]
    facts.append(it.organizer and f"from {one_line(it.organizer, 100)}")
    if in_full:
        facts += [it.repeats, " ".join(it.attendees)]
    return "; ".join(filter(None, [*facts, one_line(it.notes, 20_000 if in_full else 80)]))


@action(
    *_PERIOD,
    Option("--search", "--query", default="", metavar="WORDS", help="only events with all these words"),
    flag("--full", help="show whole notes, guests and rules"),
    Option("--limit", "-n", type=positive, default=200, metavar="N", help="at most N (default: 200)"),
)
def list_events(invocation: Invocation, args: Namespace) -> None:
    """List events, by default those of the next seven days."""
    result = invocation.call(calendar.List(**_period(args), query=args.search, limit=args.limit))
    for problem in result.problems:
        invocation.note(f"This list is not complete. {problem}")
    period = f"{span(result.start, result.end)} ({result.timezone})"
    if not result.events:
        invocation.report(result, f"No events from {period}.")
        return
    rows = (
        (it.id, when(it), one_line(it.title, 150), it.calendar, _remarks(it, in_full=args.full)) for it in result.events
    )
    invocation.report_table(result, "ID WHEN TITLE CALENDAR MORE", rows)
    if not invocation.json:
        scope = " For one that repeats, add --this or --series." * any(it.repeats for it in result.events)
        steps = "`calendar update ID --start TIME`, `calendar remove ID`, `calendar free DAY --duration 1h`"
        invocation.note(f"{len(result.events)} of {result.total}, from {period}. Next: {steps}.{scope}")


@action(
    *_PERIOD,
    Option("--duration", "--for", type=duration_ms, default="30m", metavar="LENGTH", help="at least (default: 30m)"),
    Option("--hours", "--between", metavar="FROM-TO", help="the part of each day (default: 9:00-17:00)"),
    flag("--weekdays", help="leave out Saturdays and Sundays"),
)
def free(invocation: Invocation, args: Namespace) -> None:
    """Find free time, as in `calendar free tomorrow --duration 1h`."""
    wanted = calendar.Free(**_period(args), duration_ms=args.duration, hours=args.hours, weekdays_only=args.weekdays)
    result = invocation.call(wanted)
    lines = "\n".join(span(it.start, it.end) for it in result.slots)
    invocation.report(result, lines or "No free time of that length. Try other days, or --hours 8:00-20:00.")
    if lines and not invocation.json:
        invocation.note(f"Free, in {result.timezone}. Next: `calendar add TITLE --start 'DAY TIME' --duration 1h`.")
