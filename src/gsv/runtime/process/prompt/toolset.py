"""The six tools: their schemas, made from the syscall types, and their results in words for the model."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from gsv.kernel.caller import Caller
from gsv.kernel.gate import Outcome
from gsv.models.messages import Image, Tool, ToolCall, ToolResult
from gsv.protocol import devices, fs, shell
from gsv.protocol.calls import Call
from gsv.protocol.errors import Invalid, SyscallError
from gsv.protocol.phrases import counted
from gsv.runtime.process.prompt.targets import Targets
from gsv.runtime.process.state import views

CALLS: dict[str, type[Call[Any]]] = {
    "Read": fs.Read,
    "Write": fs.Write,
    "Edit": fs.Edit,
    "Delete": fs.Delete,
    "Search": fs.Search,
    "Shell": shell.Exec,
}
_FOR_CLIENTS = ("stdin", "raw", "oneStream")
_UNADVERTISED = ("yieldMs", *_FOR_CLIENTS)
_FOR_DEVICES = ("timeout", "credentials")
_ON_DEVICES = " On a device it is real bash, and a long command returns a sessionId."
_ATTACHED_SHELL = "Run a script in real bash. A long command returns a sessionId."
_LEFT_OUT_NAMED = 10
# Pointers and summaries name these commands, which only the native shell has. A longer script stays where it was aimed.
_READS_HISTORY = re.compile(r"""\s*proc (show|segments?|search)\b([^;&<>\n'"]|'[^']*'|"[^"]*"|(?<=2)>&1)*+\s*""")
STILL_RUNNING = "[Still running as sessionId "


class Extra(Struct, frozen=True):
    """A tool beyond the six."""

    call: type[Call[Any]]
    tool: Tool | None  # None for one that works but is not offered
    translate: Callable[[dict[str, Any]], dict[str, Any]] = dict  # the model's arguments into the syscall's


class ToolOptions(Struct, frozen=True):
    """How a process's tools differ from the six."""

    extras: dict[str, Extra] = {}
    withheld: frozenset[str] = frozenset()  # not offered, since the policy would refuse every call


USUAL = ToolOptions()


def tool_for(name: str, call: type[Call[Any]]) -> Tool:
    """Gives only types and descriptions: the prompt stays small, and the kernel checks the rest."""
    definitions = msgspec.json.schema(call)["$defs"]
    return Tool(name, definitions[call.__name__]["description"], _object(definitions, call.__name__))


def _object(definitions: dict[str, Any], name: str) -> dict[str, Any]:
    properties = {}
    for field, choices in definitions[name]["properties"].items():
        if field not in _UNADVERTISED:
            spec = choices.get("anyOf", [choices])[0]
            properties[field] = {key: value for key, value in spec.items() if key in ("type", "description")}
            if item := spec.get("items", {}).get("$ref"):
                properties[field]["items"] = _object(definitions, item.rpartition("/")[2])
    return {"type": "object", "properties": properties, "required": definitions[name].get("required", [])}


_TOOLS = [tool_for(name, call) for name, call in CALLS.items()]


def offered_to(caller: Caller, targets: Targets, tool_options: ToolOptions = USUAL) -> list[Tool]:
    tools = [_aimed(tool, targets) for tool in _TOOLS if caller.can(CALLS[tool.name].syscall)]
    tools += [extra.tool for extra in tool_options.extras.values() if extra.tool and caller.can(extra.call.syscall)]
    return [tool for tool in tools if tool.name not in tool_options.withheld]


def _aimed(tool: Tool, targets: Targets) -> Tool:
    """Without devices, what concerns them is left out. Their notes are given once, not six times."""
    properties, is_shell = dict(tool.parameters["properties"]), tool.name == "Shell"
    if targets.devices:
        properties["target"] = {"type": "string", "description": targets.for_schema(with_notes=is_shell)}
    else:
        properties = {name: spec for name, spec in properties.items() if name not in _FOR_DEVICES}
    if not targets.attached:
        properties.pop("host", None)
    description = tool.description + (_ON_DEVICES if is_shell and targets.devices else "")
    description = _ATTACHED_SHELL if is_shell and targets.attached else description
    return Tool(tool.name, description, {**tool.parameters, "properties": properties})


def _call_type(call: ToolCall, tool_options: ToolOptions) -> type[Call[Any]] | None:
    return tool_options.extras[call.name].call if call.name in tool_options.extras else CALLS.get(call.name)


def syscall_name(call: ToolCall, tool_options: ToolOptions = USUAL) -> str | None:
    return kind.syscall if (kind := _call_type(call, tool_options)) else None


def parse(
    call: ToolCall, arguments: dict[str, Any], default_target: str = fs.NATIVE_TARGET, tool_options: ToolOptions = USUAL
) -> Call[Any]:
    """Is lenient where models are sloppy and the meaning is plain: nulls, and numbers in quotes."""
    if call.fault:
        raise Invalid(call.fault)
    if (kind := _call_type(call, tool_options)) is None:
        names = ", ".join([*CALLS, *(name for name, extra in tool_options.extras.items() if extra.tool)])
        raise Invalid(f"There is no tool {call.name[:100]!r}. The tools are {names}; the rest is in Shell.")
    given = {name: value for name, value in _without_nulls(arguments).items() if name not in _FOR_CLIENTS}
    try:
        if call.name in tool_options.extras:
            given = tool_options.extras[call.name].translate(given)
        if kind is fs.Edit and isinstance(more := given.get("more"), list):
            given["more"] = [_without_nulls(each) if isinstance(each, dict) else each for each in more]
        if given.get("sessionId"):  # a session knows its device
            given.setdefault("input", "")
        elif not given.get("target") and "target" in kind.__struct_fields__:
            reads_history = kind is shell.Exec and _READS_HISTORY.fullmatch(str(given.get("input")))
            given["target"] = fs.NATIVE_TARGET if reads_history else default_target
        args: Call[Any] = msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"Bad arguments for {call.name}: {error}.") from error
    return args


def _without_nulls(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def is_poll(call: ToolCall) -> bool:
    if call.name != "Shell" or "sessionId" not in call.arguments:
        return False
    arguments = views.call_arguments(call)
    return bool(arguments.get("sessionId")) and not arguments.get("input")


def result(call: ToolCall, outcome: Outcome) -> ToolResult:
    if isinstance(outcome, SyscallError):
        structured = {"ok": False, "error": outcome.message, **(outcome.details or {})}
        said = msgspec.json.encode(structured).decode() if outcome.details else f"Error: {outcome.message}"
        return ToolResult(call.id, call.name, said, is_error=True)
    image = outcome.image if isinstance(outcome, fs.ReadResult) else None
    failed = isinstance(outcome, shell.ExecResult) and outcome.status == "failed"
    return ToolResult(
        call.id, call.name, _words(outcome), failed, (Image(image.mime_type, image.data),) if image else ()
    )


def _words(outcome: object) -> str:
    match outcome:
        case fs.ReadResult():
            return outcome.content
        case fs.WriteResult():
            return f"Wrote {outcome.path}, which now has {outcome.size} bytes."
        case fs.EditResult():
            return f"Made {counted(outcome.replacements, 'replacement')} in {outcome.path}."
        case fs.DeleteResult():
            return f"Deleted {outcome.path}."
        case fs.SearchResult():
            lines = [f"{it.path}:{it.line}: {it.content}" if it.line else it.path for it in outcome.matches]
            return "\n".join([*(lines or ["No matches."]), *_search_notes(outcome)])
        case shell.ExecResult():
            notes = {
                "[The output was cut. Send it to a file, and read that in parts.]": outcome.truncated,
                f"Error: {outcome.error}": outcome.error,
                f"[Exit status {outcome.exit_code}]": outcome.exit_code,
                **{f"[{note}]": True for note in outcome.notes},
                f"{STILL_RUNNING}{outcome.session_id}. Poll with empty input. Input \\u0003 kills it, and on a device"
                " a final \\u0004 closes its stdin.]": outcome.session_id,
            }
            lines = [outcome.output.removesuffix("\n"), *(note for note, holds in notes.items() if holds)]
            return "\n".join(line for line in lines if line) or "[No output]"
    return msgspec.json.encode(outcome).decode()


def _search_notes(found: fs.SearchResult) -> Iterator[str]:
    if found.truncated:
        yield "[More matches exist. Narrow the query, path or include.]"
    if isinstance(found, devices.DeviceSearch) and found.skipped:
        yield f"[Skipped as hidden or ignored by git: {_some(found.skipped)}. To search one, give it as path.]"
    if isinstance(found, devices.PartialSearch):
        secrets = _some(found.left_out)
        yield f"[Left out as likely secrets: {secrets}. To search one, give it as path, which asks the user.]"
    yield from (f"[Not searched: {each.path} {each.reason}]" for each in found.unsearched[:_LEFT_OUT_NAMED])
    if len(found.unsearched) > _LEFT_OUT_NAMED:
        yield f"[Nor were {len(found.unsearched) - _LEFT_OUT_NAMED} more documents, or parts of them.]"


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - _LEFT_OUT_NAMED} more" if len(paths) > _LEFT_OUT_NAMED else ""
    return ", ".join(paths[:_LEFT_OUT_NAMED]) + more
