from argparse import Namespace
from typing import Any

from gsv.base.commands.calendar.reading import CALENDAR
from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.values import duration_ms, positive
from gsv.protocol import calendar
from gsv.protocol.calendar_words import when
from gsv.protocol.phrases import quoted

_ID = Option("id", metavar="ID", help="from `calendar list`")
_DETAILS = (
    Option("--title", "--summary", metavar="TEXT", help="what it is called"),
    Option("--start", "--from", "--at", metavar="TIME", help="as in 'friday 3pm' or '2027-03-14 09:30', or a day"),
    Option("--end", "--to", metavar="TIME", help="a time, or the last of several whole days"),
    Option("--duration", "--for", type=duration_ms, metavar="LENGTH", help="in place of --end, as in 45m"),
    Option("--location", "--where", metavar="TEXT", help="the place"),
    Option("--notes", "--description", metavar="TEXT", help="a longer text"),
    Option("--free", dest="busy", action="store_const", const=False, help="it leaves the time free"),
    Option("--busy", dest="busy", action="store_const", const=True, help="it takes the time up"),
)
_SCOPES = {
    "this": "of an event that repeats, only this occurrence",
    "following": "this occurrence and all later ones",
    "series": "every occurrence, past ones too",
}


def _scopes(*names: str) -> list[Option]:
    return [Option(f"--{it}", dest="scopes", action="append_const", const=it, help=_SCOPES[it]) for it in names]


def _scope(args: Namespace) -> calendar.Scope | None:
    if len(set(args.scopes or ())) > 1:
        raise UsageError(f"Give only one of --{' and --'.join(args.scopes)}.")
    return args.scopes[0] if args.scopes else None


def _details(args: Namespace) -> dict[str, Any]:
    names = ("title", "start", "end", "location", "notes", "busy")
    return {name: getattr(args, name) for name in names} | {"duration_ms": args.duration}


def _report(invocation: Invocation, result: calendar.EventResult, verb: str, scope: str | None = None) -> None:
    it = result.event
    extent = f" ({_SCOPES[scope].rpartition('repeats, ')[2] if scope else it.repeats})" if it.repeats else ""
    invocation.report(result, f"{verb} {quoted(it.title)}, {when(it)}{extent}, in {it.calendar}. id={it.id}")


@action(
    Option("words", nargs="*", metavar="TITLE", help="the same as --title"),
    *_DETAILS,
    flag("--all-day", help="insist on whole days, which a start without a time means anyway"),
    Option("--repeat", "--rrule", metavar="RULE", help="daily, weekdays, weekly, monthly, yearly or an RRULE"),
    Option("--until", metavar="DATE", help="the last day on which it repeats"),
    Option("--count", type=positive, metavar="N", help="how many times it takes place"),
    CALENDAR,
)
def add(invocation: Invocation, args: Namespace) -> None:
    """Add an event, as in `calendar add Dentist --start 'tomorrow 9:30' --duration 45m`. It invites nobody."""
    if args.words and args.title:
        raise UsageError("Give the title once, and put a time of several words in quotes.")
    if args.all_day and any(mark in f"{args.start}{args.end}".lower() for mark in (":", "am", "pm")):
        raise UsageError("With --all-day, give days without a time.")
    args.title = args.title or " ".join(args.words)
    repeats = {"repeat": args.repeat, "until": args.until, "count": args.count}
    result = invocation.call(calendar.Add(**_details(args), **repeats, calendar=args.calendar))
    _report(invocation, result, "Already there:" if result.existed else "Added")


@action(_ID, *_DETAILS, *_scopes("this", "series"))
def update(invocation: Invocation, args: Namespace) -> None:
    """Change an event. A new start keeps its length, and its day or its time if only the other is given."""
    result = invocation.call(calendar.Update(**_details(args), id=args.id, scope=_scope(args)))
    _report(invocation, result, "It is now", _scope(args))


@action(_ID, *_scopes("this", "following", "series"))
def remove(invocation: Invocation, args: Namespace) -> None:
    """Remove an event, or occurrences of one that repeats."""
    _report(invocation, invocation.call(calendar.Remove(args.id, _scope(args))), "Removed", _scope(args))
