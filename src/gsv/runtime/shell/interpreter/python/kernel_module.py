"""`import gsv`: syscalls and MCP tools, through the gate like those of any command."""

from typing import Any

import msgspec

from gsv.protocol.errors import Forbidden, Invalid, SyscallError, TimedOut
from gsv.protocol.fs import MAX_FILE_BYTES, NATIVE_TARGET
from gsv.protocol.net import Fetch
from gsv.protocol.shell import Exec
from gsv.runtime.shell.interpreter.builtins.invocation import Shell
from gsv.runtime.shell.interpreter.kernel_client import KernelClient

# On the native target these would go past the script's staged files.
_FILE_CALLS = ("fs.read", "fs.write", "fs.edit", "fs.delete", "fs.search", "fs.list", "fs.get", "fs.put")
_INSTEAD = {
    Exec.syscall: "gsv.shell(script)",
    **dict.fromkeys(_FILE_CALLS, "open(), pathlib or gsv.shell(script)"),
}
_EXCEPTIONS: dict[type[SyscallError], type[Exception]] = {Invalid: ValueError, TimedOut: TimeoutError}


class Syscalls:
    def __init__(self, shell: Shell, kernel: KernelClient) -> None:
        self._shell, self._kernel = shell, kernel

    def call(self, syscall: str, arguments: dict[str, Any] | None = None, /, **more: Any) -> Any:
        if not isinstance(syscall, str):
            raise TypeError('A syscall is named by a string, as in gsv.call("proc.list").')
        arguments = {**(arguments or {}), **more}
        if syscall in _INSTEAD and not _is_for_device(syscall, arguments):
            raise ValueError(f"Here {syscall} is only for a device. For native files, use {_INSTEAD[syscall]}.")
        if len(encoded := msgspec.json.encode(arguments)) > MAX_FILE_BYTES:
            raise ValueError(f"The arguments of a syscall may take {MAX_FILE_BYTES // 2**20} MiB. Send less.")
        try:
            return msgspec.json.decode(self._shell.syscall(syscall, encoded))
        except Forbidden as refusal:  # the kernel halts the script at a policy's verdict; these are the other refusals
            if syscall == Fetch.syscall:  # a page that may not be read is like such a file
                raise PermissionError(refusal.message) from None
            self._kernel.stop(refusal.message)
        except SyscallError as error:
            raise _EXCEPTIONS.get(type(error), RuntimeError)(error.message) from None

    def mcp(self, server: str, tool: str, arguments: dict[str, Any] | None = None, /, **more: Any) -> Any:
        result = self.call("sys.mcp.call", serverId=server, name=tool, arguments={**(arguments or {}), **more})
        text = "\n".join(part["text"] for part in result["content"] if part.get("type") == "text")
        if result.get("isError"):
            raise RuntimeError(f"{server} {tool} failed: {text}")
        if result.get("structuredContent") is not None:
            return result["structuredContent"]
        return text if all(part.get("type") == "text" for part in result["content"]) else result["content"]


def _is_for_device(syscall: str, arguments: dict[str, Any]) -> bool:
    if syscall in ("fs.list", "fs.get", "fs.put"):
        return False
    return arguments.get("target") not in (None, "", NATIVE_TARGET) or bool(arguments.get("sessionId"))
