"""What a server offers besides tools: resources and prompts."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.mcp.servers import SERVER, TIMEOUT
from gsv.base.commands.mcp.tools import OUTPUT, SUMMARY_CHARS, arguments_of, call_and_print
from gsv.base.commands.text import one_line
from gsv.base.commands.values import duration_ms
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


@action(
    SERVER,
    Option("uri", metavar="URI", help="from `mcp resources SERVER`"),
    OUTPUT,
    Option("--timeout", type=duration_ms, metavar="DURATION", help="how long to wait (default: 60s; at most 10m)"),
)
def watch(invocation: Invocation, args: Namespace) -> int:
    """Wait until a resource changes, and print it. The exit status is 1 if it does not."""
    return call_and_print(invocation, args, mcp.CallTool(args.server, "watch", {"uri": args.uri}, kind="resource"))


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


@action(
    SERVER,
    Option("of", metavar="PROMPT|URI", help="a prompt's name, or a URI with `{parts}`"),
    Option("argument", metavar="ARGUMENT", help="one of its arguments or parts"),
    Option("begun", nargs="?", default="", metavar="TEXT", help="how the value begins"),
    Option("--args-json", metavar="JSON", help="the arguments that are already chosen"),
    OUTPUT,
    TIMEOUT,
)
def complete(invocation: Invocation, args: Namespace) -> int:
    """Print the values that a server suggests for an argument."""
    others = arguments_of(invocation, args.args_json)
    wanted = {"of": args.of, "argument": args.argument, "begun": args.begun, "others": others}
    return call_and_print(invocation, args, mcp.CallTool(args.server, "suggest", wanted, kind="completion"))
