"""`grants`: narrow, standing permissions."""

from argparse import Namespace
from typing import cast, get_args

from msgspec.structs import replace

from gsv.base.commands.declare import Option, UsageError, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.text import moment, one_line
from gsv.base.commands.values import duration_ms
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import AddGrant, GrantKind, GrantScope, GrantsResult, ListGrants, RevokeGrant
from gsv.protocol.phrases import FILE_VERBS

_ACTIONS = ("fs.read", "fs.search", "fs.write", "fs.delete")
_KINDS = (*get_args(GrantKind), *_ACTIONS)
_ALLOWS = {
    "program": "run `{}` with any arguments",
    "send": "send any of your data to {}",
    "host": "send any of your data to {}, on any port",
    "web": "read any public page",
    "search": "search the web for anything",
    "mcp": "use the tool {} with any of your data",
    "mail": "send any mail to {}",
    "account": "hand work to your agent {}",
    "process": "send messages to {}",
}
FOR = Option("--for", dest="for_ms", type=duration_ms, metavar="DURATION", help="let the grant expire, as in 8h or 7d")


def describe_scope(scope: GrantScope) -> str:
    """Completes "It may ..." for people."""
    place = "" if scope.target == NATIVE_TARGET else f" on {scope.target}"
    return one_line(_allowed(scope) + place)


def _allowed(scope: GrantScope) -> str:
    value = scope.value
    match scope.kind:
        case "folder":
            above, _, name = value.rpartition("/")
            files = {"*": f"the files directly in {above}", "**": f"the files under {above}"}.get(name, value)
            return f"{FILE_VERBS.get(scope.syscall, scope.syscall)} {files}"
        case "command" if scope.syscall in (*FILE_VERBS, "shell.exec", "*"):
            return f"run `{value}`" + (f" in {scope.folder.removesuffix('/*')}" if scope.folder else "")
        case "command":
            return f"use {scope.syscall} in exactly this way"
        case "mail" if value.startswith("@"):
            return f"send any mail to anyone at {value[1:]}"
        case "read":
            return f"open {value[:-1]} with any query" if value.endswith("?") else f"read any page of {value}"
    return _ALLOWS[scope.kind].format(value)


def _report(invocation: Invocation, result: GrantsResult) -> None:
    rows = (
        (
            grant.grant_id,
            grant.account,
            "/".join(filter(None, (grant.pid, grant.conversation_id))) or "everywhere",
            moment(grant.expires_at),
            describe_scope(grant.scope),
        )
        for grant in result.grants
    )
    invocation.report_table(result, "ID ACCOUNT WHERE EXPIRES ALLOWS", rows)


@action()
def list_grants(invocation: Invocation, args: Namespace) -> None:
    """List the grants of your agents."""
    _report(invocation, invocation.call(ListGrants()))


def wanted_grant(invocation: Invocation, kind: str, value: str) -> AddGrant:
    """A file syscall as the kind means a folder, for that action alone. KIND@DEVICE is a grant on a device."""
    kind, _, device_id = kind.partition("@")
    if kind.lower() not in _KINDS:
        raise UsageError(f"{kind!r} is not a kind of grant. Use one of {', '.join(_KINDS)}.")
    only = kind.lower() if kind.lower() in _ACTIONS else None
    grant = AddGrant(
        cast(GrantKind, "folder" if only else kind.lower()), value, only, target=device_id or NATIVE_TARGET
    )
    if grant.kind == "folder" and value and not device_id:
        grant.value = invocation.native_path(value)
    return grant


@action(
    Option("kind", metavar="KIND[@DEVICE]", help=f"{', '.join(_KINDS)}; `web` is reading any public page"),
    Option(
        "value",
        nargs="?",
        default="",
        metavar="VALUE",
        help="the command, folder, site, SERVER/TOOL, recipient, account or pid",
    ),
    Option("--as", dest="account", metavar="ACCOUNT", help="who gets it (default: the personal agent)"),
    FOR,
)
def add(invocation: Invocation, args: Namespace) -> None:
    """Let an agent do one thing without asking. A deny rule still wins."""
    grant = replace(wanted_grant(invocation, args.kind, args.value), account=args.account, for_ms=args.for_ms)
    _report(invocation, invocation.call(grant))


@action(Option("id", metavar="ID", help="from `grants list`"))
def revoke(invocation: Invocation, args: Namespace) -> None:
    """End a grant."""
    invocation.report_fields(invocation.call(RevokeGrant(grant_id=args.id)), revoked=args.id)


GRANTS = subcommands({"list": list_grants, "add": add, "revoke": revoke}, default="list")
