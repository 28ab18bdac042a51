from argparse import Namespace

from gsv.base.commands.declare import Option, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.secret_input import typed_secret
from gsv.protocol import calendar

_NAME = Option("name", metavar="NAME", help="from `calendar sources`")


def _found(it: calendar.SourceInfo) -> str:
    return f"{it.host} has these calendars: {', '.join(it.calendars)}." if it.calendars else f"{it.host} answers."


@action()
def list_sources(invocation: Invocation, args: Namespace) -> None:
    """List the accounts and subscriptions, with their calendars."""
    result = invocation.call(calendar.Sources())
    rows = ((it.name, it.kind, it.host, ", ".join(it.calendars)) for it in result.sources)
    invocation.report_table(result, "NAME KIND SERVER CALENDARS", rows)


@action(
    Option("name", metavar="NAME", help="what to call it, such as home or holidays"),
    Option("--url", dest="address", required=True, metavar="URL", help="a CalDAV server or calendar, or an .ics file"),
    Option("--user", dest="login", default="", metavar="USER", help="the name to log in with"),
    flag("--replace", help="replace the source of that name, as for a new password"),
)
def add(invocation: Invocation, args: Namespace) -> None:
    """Add a CalDAV account, or subscribe to an .ics address.

    With --user, the password is typed at a prompt, or read from standard input. No agent can read it.
    """
    password = typed_secret(invocation, "Password") if args.login else ""
    result = invocation.call(calendar.AddSource(args.name, args.address, args.login, password, args.replace))
    invocation.report(result, f"Added {result.source.name}. {_found(result.source)} See `calendar list`.")


@action(_NAME)
def check(invocation: Invocation, args: Namespace) -> None:
    """Connect to a source, and list its calendars anew."""
    result = invocation.call(calendar.CheckSource(args.name))
    invocation.report(result, _found(result.source))


@action(_NAME)
def remove(invocation: Invocation, args: Namespace) -> None:
    """Forget a source and its password. Its events stay on the server."""
    invocation.report_fields(invocation.call(calendar.RemoveSource(args.name)), removed=args.name)
