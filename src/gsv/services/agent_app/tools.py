"""The app's tools beyond the six, and the risks that each tool's calls can have."""

import shlex
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.presets import Preset
from gsv.models.messages import Tool
from gsv.protocol.apps import Reference, Risk, Runtimes, Survey
from gsv.protocol.calls import Arguments
from gsv.protocol.errors import Invalid
from gsv.protocol.sched import Jobs
from gsv.protocol.shell import Exec
from gsv.runtime.process.prompt.toolset import CALLS, Extra, ToolOptions, tool_for

SCRIPT_RUN = "script_run"
_SCRIPT_WAIT_MS = 30_000
_TAGS: dict[Risk, frozenset[str]] = {
    "read-only": frozenset(),
    "sensitive-read": frozenset({"outside-cwd"}),
    "mutating": frozenset({"mutating"}),
    "disruptive": frozenset({"unclassified"}),
    "sandboxed": frozenset({"unclassified", "sandboxed"}),
}


class Use(NamedTuple):
    tool: str
    risk: Risk
    covers: str

    def example(self) -> Action:
        call = CALLS.get(self.tool) or _extras({})[self.tool].call
        is_aimed = "target" in call.__struct_fields__
        tags = _TAGS[self.risk] | ({"remote", "attached"} if is_aimed else set())
        return Action(call.syscall, {"target": "this machine", "path": "/"} if is_aimed else {}, "", tags)


USES = [
    *(
        Use(tool, risk, covers)
        for tool in ("Read", "Search")
        for risk, covers in zip(_TAGS, ("in the folder", "hidden, secret or outside"), strict=False)
    ),
    *(Use(tool, "mutating", "") for tool in ("Write", "Edit", "Delete")),
    Use("Shell", "read-only", "known to be harmless"),
    Use("Shell", "sandboxed", "its changes are judged as Write's"),
    Use("Shell", "disruptive", "any other command"),
    *(Use(tool, "read-only", "") for tool in ("system_status", "jobs_list", "gsv_reference")),
    Use(SCRIPT_RUN, "disruptive", "needs Python or Lua"),
]


class _Script(Arguments):
    language: str
    source: str | None = None
    path: str | None = None
    args: list[str | int | float] = []


def options_for(preset: Preset, runtimes: Runtimes) -> ToolOptions:
    usable = {use.tool for use in USES if preset.verdict_on(use.risk) != "deny"}
    return ToolOptions(_extras(runtimes), frozenset(use.tool for use in USES) - usable)


def _extras(runtimes: Runtimes) -> dict[str, Extra]:
    return {
        "system_status": Extra(Survey, _SYSTEM_STATUS),
        "jobs_list": Extra(Jobs, _JOBS_LIST),
        "gsv_reference": Extra(Reference, _REFERENCE),
        "solaros_reference": Extra(Reference, None),
        SCRIPT_RUN: Extra(Exec, _script_tool(runtimes) if runtimes else None, partial(_as_command, runtimes)),
    }


_SYSTEM_STATUS = replace(tool_for("system_status", Survey), parameters={"type": "object", "properties": {}})
_JOBS_LIST = tool_for("jobs_list", Jobs)
_REFERENCE = tool_for("gsv_reference", Reference)


def _script_tool(runtimes: Runtimes) -> Tool:
    properties = {
        "language": {"type": "string", "enum": sorted(runtimes)},
        "source": {"type": "string"},
        "path": {"type": "string"},
        "args": {"type": "array", "items": {"type": "string"}},
    }
    about = "Run source, or the file at path, with a runtime that is installed on this machine."
    return Tool(SCRIPT_RUN, about, {"type": "object", "properties": properties, "required": ["language"]})


def _as_command(runtimes: Runtimes, given: dict[str, Any]) -> dict[str, Any]:
    """As a command, a script is confined, aborted and run at most once like any other. It is judged before it runs."""
    script = msgspec.convert(given, _Script)
    program = next((command for name, command in runtimes.items() if name == script.language.lower()), None)
    if program is None:
        raise Invalid(f"{script.language[:50]!r} is not installed here. Installed: {', '.join(runtimes) or 'none'}.")
    if bool(script.source) == bool(script.path):
        raise Invalid("Give either source or path.")
    arguments = [str(each) for each in script.args]
    if script.source:
        end = "END"
        while end in script.source:
            end += "_"
        command = f"{shlex.join([program, '-', *arguments])} <<'{end}'\n{script.source.rstrip()}\n{end}"
    else:
        path = f"./{script.path}" if str(script.path).startswith("-") else str(script.path)
        typed = f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
        command = " ".join([shlex.quote(program), typed, *map(shlex.quote, arguments), "</dev/null"])
    return {"input": command, "yieldMs": _SCRIPT_WAIT_MS, "host": True}
