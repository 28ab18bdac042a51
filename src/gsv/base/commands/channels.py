"""`channel`: where notices go outside gsv."""

from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action, flag, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.names import NEW_NAME
from gsv.base.commands.secret_input import typed_secret
from gsv.base.commands.text import moment
from gsv.protocol import channels

_NAME = Option("name", metavar="NAME", help="from `channel list`")


def _report(invocation: Invocation, result: channels.ChannelsResult) -> None:
    rows = ((it.name, it.kind, it.to, it.waiting, it.given_up, moment(it.retry_at), it.error) for it in result.channels)
    invocation.report_table(result, "NAME KIND TO WAITING GIVEN_UP NEXT_TRY ERROR", rows)


@action()
def list_channels(invocation: Invocation, args: Namespace) -> None:
    """List your channels, with what has not reached each and why."""
    result = invocation.call(channels.List())
    _report(invocation, result)
    for bot in () if invocation.json else result.bots:
        invocation.note(f"The {bot.messenger.title()} bot is @{bot.username}. {bot.error or ''}".rstrip())


@action(
    NEW_NAME,
    Option("address", metavar="URL", help="such as https://ntfy.sh/TOPIC; `-` asks for it, or reads standard input"),
    flag("--bearer", help="also send an access token, typed at a prompt or read from standard input"),
)
def add(invocation: Invocation, args: Namespace) -> None:
    """Post each new notice to a webhook, such as an ntfy topic."""
    if args.address == "-" and args.bearer:
        raise UsageError("Only one secret can be read. Give the URL as an argument.")
    url = typed_secret(invocation, "URL") if args.address == "-" else args.address
    bearer = typed_secret(invocation, "Access token") if args.bearer else None
    result = invocation.call(channels.AddWebhook(args.name, url, bearer))
    invocation.report(result, f"New notices go to {result.channels[0].to}. Try it: gsv channel test {args.name}")


@action(_NAME)
def probe(invocation: Invocation, args: Namespace) -> None:
    """Send a test message now."""
    invocation.report_fields(invocation.call(channels.Probe(args.name)), delivered=args.name)


@action(_NAME)
def retry(invocation: Invocation, args: Namespace) -> None:
    """Send now what waits, and what was given up."""
    result = invocation.call(channels.Retry(args.name))
    invocation.report_fields(result, retrying=result.channels[0].waiting)


@action(_NAME)
def remove(invocation: Invocation, args: Namespace) -> None:
    """Remove a webhook, or unlink a chat."""
    invocation.report_fields(invocation.call(channels.Remove(args.name)), removed=args.name)


CHANNEL = subcommands(
    {"list": list_channels, "add": add, "test": probe, "retry": retry, "remove": remove}, default="list"
)
