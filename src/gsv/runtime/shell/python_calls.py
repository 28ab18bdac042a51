"""What `import gsv` does in both shells: syscalls and MCP tools, through the gate like those of any command."""

from collections.abc import Callable
from typing import Any

import msgspec

from gsv.protocol.errors import Invalid, SyscallError
from gsv.protocol.fs import MAX_FILE_BYTES, NATIVE_TARGET
from gsv.protocol.mcp import Question
from gsv.protocol.shell import Exec

Syscall = Callable[[str, bytes], bytes]

# On the native target these would go past the script's staged files.
_FILE_CALLS = ("fs.read", "fs.write", "fs.edit", "fs.delete", "fs.search", "fs.list", "fs.get", "fs.put")
_INSTEAD = {Exec.syscall: "gsv.shell(script)", **dict.fromkeys(_FILE_CALLS, "open(), pathlib or gsv.shell(script)")}


def call(make: Syscall, syscall: str, arguments: dict[str, Any]) -> Any:
    if syscall in _INSTEAD and not _is_for_device(syscall, arguments):
        raise Invalid(f"Here {syscall} is only for a device. For native files, use {_INSTEAD[syscall]}.")
    if len(encoded := msgspec.json.encode(arguments)) > MAX_FILE_BYTES:
        raise Invalid(f"The arguments of a syscall may take {MAX_FILE_BYTES // 2**20} MiB. Send less.")
    return msgspec.json.decode(make(syscall, encoded))


def mcp(make: Syscall, server: str, tool: str, arguments: dict[str, Any]) -> Any:
    result = call(make, "sys.mcp.call", {"serverId": server, "name": tool, "arguments": arguments})
    text = "\n".join(part["text"] for part in result["content"] if part.get("type") == "text")
    if result.get("question"):
        raise SyscallError(msgspec.convert(result["question"], Question).text)
    if result.get("isError"):
        raise SyscallError(f"{server} {tool} failed: {text}")
    if result.get("structuredContent") is not None:
        return result["structuredContent"]
    return text if all(part.get("type") == "text" for part in result["content"]) else result["content"]


def _is_for_device(syscall: str, arguments: dict[str, Any]) -> bool:
    if syscall in ("fs.list", "fs.get", "fs.put"):
        return False
    return arguments.get("target") not in (None, "", NATIVE_TARGET) or bool(arguments.get("sessionId"))
