from argparse import Namespace
from base64 import b64decode
from collections.abc import Callable
from typing import Any

import msgspec

from gsv.base.commands.declare import EXIT_FAILED, Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.mcp.servers import SERVER, TIMEOUT
from gsv.base.commands.text import one_line
from gsv.protocol import mcp
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Invalid, NotFound, SyscallError

_TOOL = Option("tool", metavar="TOOL", help="from `mcp tools SERVER`")
OUTPUT = Option("-o", "--output", metavar="FILE", help="save the result's first image, audio or file, or else its text")
SUMMARY_CHARS = 160


def _signature(tool: mcp.Tool) -> str:
    properties, required = tool.input_schema.get("properties"), tool.input_schema.get("required")
    names = properties if isinstance(properties, dict) else {}
    return ", ".join(name if isinstance(required, list) and name in required else f"{name}?" for name in names)


def _report_tools(invocation: Invocation, server: str | None, wanted: Callable[[mcp.Tool], bool]) -> int:
    found: list[tuple[str, mcp.Tool]] = []
    status = 0
    for name in [server] if server else [each.server_id for each in invocation.call(mcp.List()).servers]:
        try:
            found += [(name, tool) for tool in invocation.call(mcp.Tools(name)).tools if wanted(tool)]
        except SyscallError as error:  # one broken server must not hide the others
            if server:
                raise
            invocation.note(str(error))
            status = EXIT_FAILED
    result = {"ok": not status, "tools": [{"serverId": name, **msgspec.to_builtins(tool)} for name, tool in found]}
    rows = ((name, tool.name, _signature(tool), one_line(tool.description, SUMMARY_CHARS)) for name, tool in found)
    invocation.report_table(result, "SERVER TOOL ARGUMENTS DESCRIPTION", rows)
    return status


@action(Option("server", nargs="?", metavar="SERVER", help="default: all of them"))
def tools(invocation: Invocation, args: Namespace) -> int:
    """List tools. `?` marks an optional argument."""
    return _report_tools(invocation, args.server, lambda tool: True)


@action(Option("words", nargs="+", metavar="WORD", help="each must be in the name or the description"))
def search(invocation: Invocation, args: Namespace) -> int:
    """Find tools on all servers."""
    words = " ".join(args.words).casefold().split()
    return _report_tools(
        invocation, None, lambda tool: all(word in f"{tool.name} {tool.description}".casefold() for word in words)
    )


@action(SERVER, _TOOL)
def describe(invocation: Invocation, args: Namespace) -> None:
    """Show a tool's description and JSON schemas."""
    known = {tool.name: tool for tool in invocation.call(mcp.Tools(args.server)).tools}
    if not (tool := known.get(args.tool)):
        raise NotFound(f"There is no tool {args.tool!r}.{nearest(args.tool, known)} See `mcp tools {args.server}`.")
    schemas = {"Arguments": tool.input_schema, "Result": tool.output_schema}
    lines = [f"{title}: {msgspec.json.encode(schema).decode()}" for title, schema in schemas.items() if schema]
    usage = f"Call it with: {invocation.prefix}mcp call {args.server} {tool.name} --args-json JSON"
    invocation.report(tool, "\n".join([tool.description.strip(), *lines, usage]).lstrip())


def _binary(result: mcp.CallResult) -> bytes | None:
    encoded = map(mcp.encoded_data, result.content)
    try:
        return next((b64decode(data) for data in encoded if data), None)
    except ValueError as error:
        raise Invalid("The tool ran, but its binary data is not valid base64, so nothing was saved.") from error


@action(
    SERVER,
    _TOOL,
    Option("given", nargs="?", metavar="JSON", help="the same as --args-json"),
    Option("--args-json", metavar="JSON", help="the arguments, as one object; `-` reads standard input"),
    OUTPUT,
    TIMEOUT,
)
def call(invocation: Invocation, args: Namespace) -> int:
    """Call a tool, and print its text. The exit status is 1 if the tool reports an error, or asks a question."""
    if args.given and args.args_json:
        raise UsageError("Give the arguments once.")
    arguments = arguments_of(invocation, args.args_json or args.given)
    return call_and_print(invocation, args, mcp.CallTool(args.server, args.tool, arguments))


@action(
    SERVER,
    Option("id", metavar="ID", help="the question's, which the call printed"),
    Option("given", nargs="?", metavar="JSON", help="the answer, as one object"),
    flag("--decline", help="refuse to answer"),
    OUTPUT,
    TIMEOUT,
)
def answer(invocation: Invocation, args: Namespace) -> int:
    """Answer what a server asked during a call, or let it use the model, and print the call's result."""
    arguments = {} if args.decline else arguments_of(invocation, args.given)
    request = mcp.CallTool(args.server, args.id, arguments, kind="decline" if args.decline else "answer")
    return call_and_print(invocation, args, request)


def arguments_of(invocation: Invocation, given: str | None) -> dict[str, Any]:
    try:
        return msgspec.json.decode(invocation.text_or_stdin(given or "{}"), type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise UsageError(f"""The arguments must be one JSON object, as in '{{"name": "value"}}': {error}.""") from error


def call_and_print(invocation: Invocation, args: Namespace, request: mcp.CallTool) -> int:
    request.timeout_ms, request.save = args.timeout, not (args.output or invocation.json)
    result = invocation.call(request)
    text = result.text
    if result.is_error or result.question:
        invocation.report(result, "")
        invocation.note(text if result.question else f"{args.server}/{request.name} failed: {text}")
        return EXIT_FAILED
    if args.output:
        binary = _binary(result)
        invocation.write_file(args.output, text.encode() if binary is None else binary)
        text = "" if binary is None else "\n".join(part["text"] for part in result.content if "text" in part)
    if invocation.json:
        invocation.write_json(result)
    elif text:
        invocation.write(text.removesuffix("\n").encode() + b"\n")
    return 0
