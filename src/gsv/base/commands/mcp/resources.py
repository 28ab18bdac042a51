"""What a server offers besides tools: resources and prompts."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.mcp.servers import SERVER, TIMEOUT
from gsv.base.commands.mcp.tools import OUTPUT, SUMMARY_CHARS, arguments_of, call_and_print
from gsv.base.commands.text import one_line
from gsv.protocol import mcp


@action(SERVER)
def resources(invocation: Invocation, args: Namespace) -> None:
    """List a server's resources. Fill in the `{parts}` of a URI to read it."""
    result = invocation.call(mcp.Offers(args.server, "resource"))
    rows = (
        (each.uri, each.mime_type, one_line(each.description or each.name, SUMMARY_CHARS)) for each in result.offers
    )
    invocation.report_table(result, "URI TYPE DESCRIPTION", rows)


@action(SERVER, Option("uri", metavar="URI", help="from `mcp resources SERVER`, or a tool's link"), OUTPUT, TIMEOUT)
def read(invocation: Invocation, args: Namespace) -> int:
    """Print a resource."""
    return call_and_print(invocation, args, mcp.CallTool(args.server, "read", {"uri": args.uri}, kind="resource"))


@action(SERVER)
def prompts(invocation: Invocation, args: Namespace) -> None:
    """List a server's prompts. `?` marks an optional argument."""
    result = invocation.call(mcp.Offers(args.server, "prompt"))
    rows = (
        (
            each.name,
            ", ".join(argument.name + ("" if argument.required else "?") for argument in each.arguments),
            one_line(each.description, SUMMARY_CHARS),
        )
        for each in result.offers
    )
    invocation.report_table(result, "PROMPT ARGUMENTS DESCRIPTION", rows)


@action(
    SERVER,
    Option("name", metavar="PROMPT", help="from `mcp prompts SERVER`"),
    Option("given", nargs="?", metavar="JSON", help="its arguments, as one object"),
    OUTPUT,
    TIMEOUT,
)
def prompt(invocation: Invocation, args: Namespace) -> int:
    """Print a prompt, filled in with its arguments."""
    request = mcp.CallTool(args.server, args.name, arguments_of(invocation, args.given), kind="prompt")
    return call_and_print(invocation, args, request)
