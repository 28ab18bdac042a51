from argparse import Namespace
from typing import TYPE_CHECKING

from gsv.base.commands.declare import Option, action, flag, subcommands
from gsv.base.commands.give import how_to_save
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import limit
from gsv.base.commands.text import moment, one_line
from gsv.base.commands.values import count
from gsv.protocol import notices
from gsv.protocol.errors import NotFound
from gsv.protocol.notices import NoticeInfo

if TYPE_CHECKING:
    from gsv.protocol.sched import RunInfo


def undelivered(sent: "NoticeInfo | RunInfo") -> str | None:
    if sent.delivery not in ("pending", "failed"):
        return None
    state = "Not delivered yet" if sent.delivery == "pending" else "Delivery was given up"
    return f"{state}: {one_line(sent.delivery_error or 'it is in line.')} See `gsv channel list`."


def _in_full(notice: NoticeInfo) -> str:
    body = "\n".join(f"  {line}" for line in notice.text.splitlines())  # indented, so that it cannot pose as a heading
    heading = f"#{notice.id} {notice.kind} at {moment(notice.created_at)}: {one_line(notice.title)}"
    return "\n".join(filter(None, (heading, body, *map(how_to_save, notice.files), undelivered(notice))))


@action(flag("--unread", help="only those not yet read"), limit(50))
def list_notices(invocation: Invocation, args: Namespace) -> None:
    """List the newest notices. `inbox read` shows them in full."""
    result = invocation.call(notices.List(args.unread, limit=args.limit))
    rows = (
        (n.id, "" if n.read else "new", moment(n.created_at), n.kind, n.title, one_line(n.text, 200))
        for n in result.notices
    )
    invocation.report_table(result, "ID NEW WHEN KIND TITLE TEXT", rows)


@action(Option("id", nargs="?", type=count, metavar="ID", help="one notice (default: all that are unread)"))
def read(invocation: Invocation, args: Namespace) -> None:
    """Show notices in full. When a person does so, they count as read."""
    result = invocation.call(notices.List(unread_only=args.id is None, id=args.id, limit=1000))
    if args.id is not None and not result.notices:
        raise NotFound(f"There is no notice {args.id}. See `inbox list`.")
    invocation.report(result, "\n\n".join(map(_in_full, result.notices)) or "Nothing is unread.")
    invocation.call(notices.MarkRead([notice.id for notice in result.notices]))


@action()
def clear(invocation: Invocation, args: Namespace) -> None:
    """Mark every notice as read."""
    result = invocation.call(notices.MarkRead())
    invocation.report_fields(result, unread=result.unread)


INBOX = subcommands({"list": list_notices, "read": read, "clear": clear}, default="list")


@action(
    Option("text", nargs="+", metavar="TEXT", help="the notice; `-` reads standard input"),
    Option("--title", default="", help="its heading"),
)
def notify(invocation: Invocation, args: Namespace) -> None:
    """Put a notice in your person's inbox."""
    result = invocation.call(notices.Notify(invocation.text_or_stdin(" ".join(args.text)), args.title))
    invocation.report_fields(result, id=result.id)
