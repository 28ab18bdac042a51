from argparse import Namespace

from gsv.base.commands.declare import Option, action, flag, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.protocol.fs import Share, Shares, SharesResult, Unshare

_FOLDER = Option("path", metavar="PATH", help="a native folder")
_WITH = Option("--with", dest="account", required=True, metavar="NAME", help="a person, with their agents, or an agent")


def _report(invocation: Invocation, result: SharesResult) -> None:
    rows = ((s.path, s.owner, s.account, "read-write" if s.writable else "read-only") for s in result.shares)
    invocation.report_table(result, "PATH OWNER WITH ACCESS", rows)


@action(_FOLDER, _WITH, flag("--read-only", help="let them read it, but not change it"))
def share(invocation: Invocation, args: Namespace) -> None:
    """Share a folder with an account."""
    request = Share(path=invocation.native_path(args.path), account=args.account, writable=not args.read_only)
    _report(invocation, invocation.call(request))


@action(_FOLDER, _WITH)
def unshare(invocation: Invocation, args: Namespace) -> None:
    """Stop sharing a folder."""
    _report(invocation, invocation.call(Unshare(path=invocation.native_path(args.path), account=args.account)))


@action()
def shares(invocation: Invocation, args: Namespace) -> None:
    """List the folders shared by you or with you."""
    _report(invocation, invocation.call(Shares()))


FS = subcommands({"share": share, "unshare": unshare, "shares": shares})
