"""`import gsv`: syscalls and MCP tools, through the gate like those of any command."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gsv.protocol.errors import Forbidden, Invalid, SyscallError, TimedOut
from gsv.protocol.net import Fetch
from gsv.runtime.shell import python_calls
from gsv.runtime.shell.interpreter.builtins.invocation import Shell
from gsv.runtime.shell.interpreter.kernel_client import KernelClient

_EXCEPTIONS: dict[type[SyscallError], type[Exception]] = {Invalid: ValueError, TimedOut: TimeoutError}


class Syscalls:
    def __init__(self, shell: Shell, kernel: KernelClient) -> None:
        self._shell, self._kernel = shell, kernel

    def call(self, syscall: str, arguments: dict[str, Any] | None = None, /, **more: Any) -> Any:
        if not isinstance(syscall, str):
            raise TypeError('A syscall is named by a string, as in gsv.call("proc.list").')
        return self._make(
            syscall, partial(python_calls.call, self._shell.syscall, syscall, {**(arguments or {}), **more})
        )

    def mcp(self, server: str, tool: str, arguments: dict[str, Any] | None = None, /, **more: Any) -> Any:
        return self._make(
            "", partial(python_calls.mcp, self._shell.syscall, server, tool, {**(arguments or {}), **more})
        )

    def _make(self, syscall: str, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Forbidden as refusal:  # the kernel halts the script at a policy's verdict; these are the other refusals
            if syscall == Fetch.syscall:  # a page that may not be read is like such a file
                raise PermissionError(refusal.message) from None
            self._kernel.stop(refusal.message)
        except SyscallError as error:
            raise _EXCEPTIONS.get(type(error), RuntimeError)(error.message) from None
