"""`mcp login`: OAuth in the person's browser. The kernel holds the verifier and the tokens."""

from argparse import ArgumentTypeError, Namespace

from gsv.base.commands.declare import Option, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.mcp.servers import SERVER, report_servers
from gsv.base.commands.values import positive
from gsv.protocol import mcp

_USUAL_PORT = 8788


def _port(text: str) -> int:
    if (port := positive(text)) > 65535:
        raise ArgumentTypeError("a port is at most 65535")
    return port


def _begin(invocation: Invocation, args: Namespace, port: int) -> mcp.LoginResult:
    return invocation.call(mcp.Login(args.server, f"http://127.0.0.1:{port}/{{issuer_hash}}/callback", args.scope))


def _by_hand(invocation: Invocation, args: Namespace) -> str:
    command = f"{invocation.prefix}mcp login {args.server} --callback 'URL'"
    return f"copy the address of the page that fails to load into `{command}`."


def _await_browser(invocation: Invocation, args: Namespace) -> str:
    from gsv.base.commands.mcp.callback import Listener  # late: it imports an HTTP server

    with Listener(args.port or 0) as listener:
        url = _begin(invocation, args, listener.server_port).url
        invocation.note(f"Open this in a browser:\n\n{url}\n")
        invocation.note(f"Waiting. If the browser is on another machine, press Ctrl-C and {_by_hand(invocation, args)}")
        return listener.callback_url(url)


@action(
    SERVER,
    Option("--scope", action="append", default=[], help="ask for this scope too"),
    Option("--port", type=_port, help="the port of the redirect URI (default: a free one)"),
    flag("--no-wait", help="only print the URL, as the native shell always does"),
    Option("--callback", metavar="URL", help="finish with the address that the browser was sent to"),
)
def login(invocation: Invocation, args: Namespace) -> None:
    """Log in to a server with OAuth."""
    if not args.callback and (args.no_wait or not invocation.prefix):
        begun = _begin(invocation, args, args.port or _USUAL_PORT)
        invocation.note(f"Open this in a browser, log in, and {_by_hand(invocation, args)}")
        return invocation.report(begun, begun.url)
    result = invocation.call(mcp.FinishLogin(args.server, args.callback or _await_browser(invocation, args)))
    return report_servers(invocation, result, [result.server])
