from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.mail.accounts import ACCOUNT
from gsv.protocol import mail

_IDS = Option("ids", nargs="+", metavar="ID", help="from `mail list`")
_STATES = {
    "read": ("read", True),
    "seen": ("read", True),
    "unread": ("read", False),
    "unseen": ("read", False),
    "flagged": ("flagged", True),
    "starred": ("flagged", True),
    "unflagged": ("flagged", False),
}


@action(ACCOUNT)
def folders(invocation: Invocation, args: Namespace) -> None:
    """List the folders."""
    result = invocation.call(mail.Folders(args.account))
    invocation.report_table(result, "ACCOUNT FOLDER ROLE", ((it.account, it.name, it.role) for it in result.folders))


def _move(invocation: Invocation, ids: list[str], folder: str, *, create: bool = False) -> None:
    result = invocation.call(mail.Move(ids, folder, create))
    invocation.report_fields(result, moved=result.count, to=folder)


@action(
    Option("ids", nargs="+", metavar="ID", help="the messages, and last the folder"),
    Option("--to", "--folder", dest="folder", metavar="FOLDER", help="the folder, if it is not the last word"),
    flag("--create", help="make the folder if there is none"),
)
def move(invocation: Invocation, args: Namespace) -> None:
    """Move messages, as in `mail move ID Receipts`. Each gets a new id."""
    if not args.folder and len(args.ids) < 2:
        raise UsageError("Name the folder, as in `mail move ID Receipts`.")
    ids, folder = (args.ids, args.folder) if args.folder else (args.ids[:-1], args.ids[-1])
    _move(invocation, ids, folder, create=args.create)


@action(_IDS)
def archive(invocation: Invocation, args: Namespace) -> None:
    """Move messages to the archive."""
    _move(invocation, args.ids, "archive")


@action(_IDS)
def delete(invocation: Invocation, args: Namespace) -> None:
    """Move messages to Trash."""
    _move(invocation, args.ids, "trash")


def _state(*names: str, help: str) -> Option:
    return Option(*names, dest="states", action="append_const", const=names[0].removeprefix("--"), help=help)


@action(
    _IDS,
    _state("--read", "--seen", help="mark them as read"),
    _state("--unread", "--unseen", help="mark them as unread"),
    _state("--flagged", "--flag", "--star", help="flag them, which is the default"),
    _state("--unflagged", "--unflag", "--remove", help="take the flag off"),
)
def flag_messages(invocation: Invocation, args: Namespace) -> None:
    """Flag messages, or mark them as read or unread."""
    words = [word.lower().lstrip("\\") for word in args.ids]
    states = [*(args.states or ()), *(word for word in words if word in _STATES)] or ["flagged"]
    wanted = dict(_STATES[state] for state in states)
    ids = [word for word in words if word not in _STATES]
    result = invocation.call(mail.Flag(ids, wanted.get("read"), wanted.get("flagged")))
    invocation.report_fields(result, changed=result.count, now=",".join(states))
