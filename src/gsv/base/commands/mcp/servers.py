"""Adding, listing, restarting and removing servers."""

import os
from argparse import Namespace
from pathlib import Path
from typing import get_args

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.text import moment
from gsv.base.commands.values import duration_ms
from gsv.protocol import mcp

SERVER = Option("server", metavar="SERVER", help="from `mcp list`")
TIMEOUT = Option(
    "--timeout", type=duration_ms, metavar="DURATION", help="how long it may be silent, as in 90s; at most 10m"
)
REPLACE = flag("--replace", help="replace a server of the same name")


def report_servers(invocation: Invocation, result: object, servers: list[mcp.ServerInfo]) -> None:
    rows = ((each.server_id, each.transport, each.state, each.tools, each.address) for each in servers)
    invocation.report_table(result, "NAME TRANSPORT STATE TOOLS ADDRESS", rows)
    for each in servers:
        if each.state == "needs-login":
            invocation.note(f"To use {each.server_id}, its owner must run `gsv mcp login {each.server_id}`.")


def as_typed_here(invocation: Invocation, request: mcp.Add) -> mcp.Add:
    """On the host, a command means what it would in this shell, whose folder and PATH the kernel does not share."""
    return as_typed_in(Path(), request) if invocation.prefix else request


def as_typed_in(folder: Path, request: mcp.Add) -> mcp.Add:
    if request.command:
        from shutil import which

        name = request.command[0]
        if request.cwd is None and (program := which(folder / name if "/" in name else name)):
            request.command[0] = str(Path(program).absolute())
        request.cwd = str((folder / (request.cwd or ".")).absolute())
        request.roots = [str((folder / root).absolute()) for root in request.roots]
    return request


def _variable(invocation: Invocation, text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if sign:
        return name, invocation.text_or_stdin(value)
    if not invocation.prefix or name not in os.environ:
        raise UsageError("--env takes NAME=VALUE, or the NAME of a variable that is set where you run gsv.")
    return name, os.environ[name]


def _header(invocation: Invocation, text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise UsageError("--header takes 'Name: value'.")
    return name.strip(), invocation.text_or_stdin(value.strip())


def _oauth_client(invocation: Invocation, args: Namespace) -> mcp.OAuthClient | None:
    if not (args.issuer or args.client_id or args.client_secret):
        return None
    if not (args.issuer and args.client_id):
        raise UsageError("A registered client needs both --issuer and --client-id.")
    secret = args.client_secret and invocation.text_or_stdin(args.client_secret.strip())
    return mcp.OAuthClient(args.issuer, args.client_id, secret)


@action(
    Option("name", metavar="NAME", help="what you and your agents will call it"),
    Option("target", nargs="+", metavar="TARGET", help="a URL, or `--` and then a command"),
    Option("-e", "--env", action="append", default=[], metavar="NAME[=VALUE]", help="a variable for the command"),
    Option("--cwd", metavar="FOLDER", help="where the command runs (default: here)"),
    Option("--folder", action="append", default=[], metavar="FOLDER", help="a root that the command is offered"),
    Option("-H", "--header", action="append", default=[], help="a header for the URL, as 'Name: value'"),
    Option("--transport", choices=get_args(mcp.TransportType), default="auto", help="for the URL (default: auto)"),
    Option("--issuer", metavar="URL", help="for OAuth with a client that you registered: where you did"),
    Option("--client-id", metavar="ID", help="that client's id"),
    Option("--client-secret", metavar="SECRET", help="its secret, if it has one"),
    REPLACE,
    TIMEOUT,
)
def add(invocation: Invocation, args: Namespace) -> None:
    """Add a server: `mcp add NAME URL`, or for administrators `mcp add NAME -- COMMAND...`.

    It is stored only if it answers. One variable, header or secret may have the value `-`, to read standard input.
    """
    is_url = "://" in args.target[0]
    if is_url and len(args.target) > 1:
        raise UsageError("Give one URL, or `--` and then a command.")
    request = mcp.Add(
        args.name,
        url=args.target[0] if is_url else None,
        transport=mcp.Transport(args.transport, dict(_header(invocation, text) for text in args.header)),
        oauth_client=_oauth_client(invocation, args),
        command=[] if is_url else args.target,
        env=dict(_variable(invocation, text) for text in args.env),
        cwd=args.cwd,
        replace=args.replace,
        timeout_ms=args.timeout,
        roots=args.folder,
    )
    result = invocation.call(as_typed_here(invocation, request))
    report_servers(invocation, result, [result.server])


@action()
def list_servers(invocation: Invocation, args: Namespace) -> None:
    """List the servers. One that is idle starts when it is used."""
    result = invocation.call(mcp.List())
    report_servers(invocation, result, result.servers)


@action(SERVER)
def logs(invocation: Invocation, args: Namespace) -> None:
    """Show the newest log messages that a running server has sent."""
    result = invocation.call(mcp.Logs(args.server))
    invocation.report_table(
        result, "TIME LEVEL MESSAGE", ((moment(it.at), it.level, it.text) for it in result.messages)
    )


@action(SERVER)
def refresh(invocation: Invocation, args: Namespace) -> None:
    """Restart a server."""
    result = invocation.call(mcp.Refresh(args.server))
    report_servers(invocation, result, [result.server])


@action(SERVER)
def remove(invocation: Invocation, args: Namespace) -> None:
    """Stop a server, and forget it with its secrets and grants."""
    invocation.report_fields(invocation.call(mcp.Remove(args.server)), removed=args.server)
